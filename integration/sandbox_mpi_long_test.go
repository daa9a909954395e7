//go:build long

package integration

import (
	"slices"
	"strings"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

func TestTheFiveMPILibrariesInASandbox(t *testing.T) {
	testneed.Programs(t, "micromamba")
	libraries := []string{"openmpi4", "openmpi5", "mpich4", "mpich5", "intel"}
	c := startMPI(t, lab.Options{Hosts: []string{"laptop"}, Unstarted: true}, libraries...)
	// The sandbox's own choice of transports is part of what is tested.
	choosesTransports := func(variable string) bool { return strings.HasPrefix(variable, "OMPI_MCA_btl=") }
	c.Env = slices.DeleteFunc(slices.Clone(c.Env), choosesTransports)
	// The user is root under another name, with none of root's rights, since only root may read the libraries.
	// In the shared /tmp, the real user with that id could own Open MPI's directories.
	const asUser = "TMPDIR=/var/tmp unshare --map-user=65534 --map-group=65534 --keep-caps "
	const dropRights = "exec setpriv --ambient-caps=-all --inh-caps=-all "
	const onlyLoopback = "--net sh -c 'ip link set lo up && "
	const noNamespaces = "echo 0 >/proc/sys/user/max_user_namespaces && "
	machines := map[string]string{
		"a network":                       "sh -c '",
		"a network and no namespaces":     "sh -c '" + noNamespaces,
		"only loopback":                   onlyLoopback,
		"only loopback and no namespaces": onlyLoopback + noNamespaces,
	}
	for machine, setUp := range machines {
		enter := asUser + setUp + dropRights + `"$@"' - `
		for _, library := range libraries {
			t.Run(machine+"/"+library, func(t *testing.T) {
				mpirun := "mpirun-" + library
				layouts := map[string][]string{
					"-N1 -n2 " + mpirun: {"n1", "n1"},
					"-N2 -n4 " + mpirun: {"n1", "n1", "n2", "n2"},
				}
				// Intel MPI looks up srun's server with AI_ADDRCONFIG, which finds nothing where there is no network.
				if library != "intel" || !strings.Contains(machine, "only loopback") {
					layouts["-N2 -n4 srun"] = []string{"n1", "n1", "n2", "n2"}
				}
				for launch, nodes := range layouts {
					program := "salloc -Q " + launch + " ring-" + library
					command := enter + "skerry sandbox --nodes 2 -- " + program + " >output && sort output"
					want := ringOutput(nodes...)
					if strings.Contains(machine, "no namespaces") {
						want = strings.NewReplacer("on n1", "on laptop", "on n2", "on laptop").Replace(want)
					}
					c.Host("laptop").In(t).Prints(command, want)
				}
			})
		}
	}
}
