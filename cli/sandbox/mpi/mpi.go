// Package mpi lets MPI libraries run in a sandbox, whose nodes are all on one machine that may have only loopback.
//
// The libraries pass over loopback unless [Variables] tells them otherwise. The helper that Open MPI 5's mpirun
// starts on other nodes passes over it whatever it is told, so it runs by way of [DisguiseLoopback].
package mpi

import (
	"net"
	"slices"
	"strings"

	"skerry/cli/sandbox/stage"
)

// Machine is what the libraries need to be told about.
type Machine struct {
	HasOnlyLoopback bool
	// HasOneHostName says that the nodes have no host names of their own.
	HasOneHostName bool
}

// Variables returns the defaults of the libraries' variables for a sandbox.
func Variables(machine Machine) map[string]string {
	// PRTE_MCA_prte_if_include is not among them, since Open MPI 5 refuses loopback where there is another interface.
	variables := map[string]string{
		"OMPI_MCA_btl_tcp_if_include": loopbackName,
		"OMPI_MCA_oob_tcp_if_include": loopbackName,
	}
	if machine.HasOneHostName {
		// Shared memory is named after the host and a rank's place on its node, so two nodes' ranks would collide.
		variables["OMPI_MCA_btl"] = "self,tcp"
		// The helpers of MPICH and Intel MPI would call mpirun by the machine's name, which need not lead anywhere.
		variables["HYDRA_IFACE"] = loopbackName
		variables["I_MPI_HYDRA_IFACE"] = loopbackName
	}
	if machine.HasOnlyLoopback {
		// Open MPI splits this at spaces, so skerry is found through PATH and not named by its path.
		variables["PRTE_MCA_prte_launch_agent"] = strings.Join(stage.Argv("skerry", stage.MPIHelper, "prted"), " ")
		// The helpers crash unless mpirun's host has an alias other than localhost, which is usually its address.
		// A host whose name starts with one of these prefixes gets the rest of the name as an alias.
		const firstCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
		variables["PRTE_MCA_prte_strip_prefix"] = strings.Join(strings.Split(firstCharacters, ""), ",")
	}
	return variables
}

// HasOnlyLoopback reports whether no other interface is up and has an IPv4 address.
func HasOnlyLoopback() bool {
	interfaces, err := net.Interfaces()
	return err == nil && !slices.ContainsFunc(interfaces, isNetwork)
}

func isNetwork(candidate net.Interface) bool {
	if candidate.Flags&net.FlagLoopback != 0 || candidate.Flags&net.FlagUp == 0 {
		return false
	}
	addresses, _ := candidate.Addrs() // One that has just gone has none.
	return slices.ContainsFunc(addresses, func(address net.Addr) bool {
		network, isIP := address.(*net.IPNet)
		return isIP && network.IP.To4() != nil
	})
}
