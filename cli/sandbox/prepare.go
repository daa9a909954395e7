package sandbox

// This file makes what the daemons need before they start: names, ports, files and the environment.

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"

	"skerry/cli/sandbox/shape"
	"skerry/cli/slurm"
	"skerry/node/config"
)

const (
	configName = "skerry.toml"
	// maxPeers is how many nodes the config file lists for the others to join.
	maxPeers = 3

	// The daemons' ports are below those that the kernel gives to outgoing connections, since one of those could take
	// a port between its test here and the daemon's start.
	firstPort = 10_000
	portCount = 20_000
	// triesPerPort bounds the search on a machine where few of them are free.
	triesPerPort = 100
)

// prepare fills the sandbox's directory, and sets the environment that the daemons and the user's program inherit.
func (m *manager) prepare(names, addresses []string) error {
	if err := os.Chmod(m.dir, 0o755); err != nil { // In root's sandbox, jobs may run as other users.
		return err
	}
	if err := m.linkCommands(); err != nil {
		return err
	}
	if err := setEnvironment(m.path("bin")); err != nil {
		return err
	}
	scratch := m.path("scratch")
	if err := os.Mkdir(scratch, 0o755); err != nil {
		return err
	}
	text := m.shape.ConfigFile(newSite(addresses, scratch))
	if err := os.WriteFile(m.path(configName), []byte(text), 0o600); err != nil {
		return err
	}
	if !m.isolated {
		return nil
	}
	return makeNamesResolve(m.path("hosts"), names)
}

// linkCommands makes the directory bin, with skerry and Slurm's names for it.
func (m *manager) linkCommands() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := slurm.Link(m.path("bin"), self, false); err != nil {
		return err
	}
	return os.Symlink(self, m.path("bin/skerry"))
}

// setEnvironment puts binDir first on PATH, and hides any job that the sandbox itself runs in.
func setEnvironment(binDir string) error {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		// SLURM_TIME_FORMAT is the user's preference, and says nothing of a job.
		if strings.HasPrefix(name, "SLURM") && name != "SLURM_TIME_FORMAT" {
			if err := os.Unsetenv(name); err != nil {
				return err
			}
		}
	}
	// Open MPI passes over loopback unless it is told to use it, and the machine may have no other interface.
	interfaceVariables := []string{
		"OMPI_MCA_btl_tcp_if_include",
		"OMPI_MCA_oob_tcp_if_include",
		"PRTE_MCA_prte_if_include",
	}
	for _, name := range interfaceVariables {
		if _, isSet := os.LookupEnv(name); isSet {
			continue
		}
		if err := os.Setenv(name, "lo"); err != nil {
			return err
		}
	}
	return os.Setenv("PATH", binDir+":"+os.Getenv("PATH"))
}

// newSite names a cluster with a node at each address, and makes its secret.
func newSite(addresses []string, scratch string) shape.Site {
	// The cluster's name is in those of its cgroups, so it must differ from that of any other sandbox.
	const randomLetters = 6
	site := shape.Site{Cluster: "sandbox-" + strings.ToLower(rand.Text()[:randomLetters]), Scratch: scratch}
	if len(addresses) > 1 {
		site.Secret = config.NewSecret()
		site.Peers = addresses[:min(maxPeers, len(addresses))]
	}
	return site
}

// freeAddresses picks different addresses on loopback that are free for both TCP and UDP.
func freeAddresses(count int) ([]string, error) {
	var addresses []string
	var lastErr error
	for range triesPerPort * count {
		address := fmt.Sprint("127.0.0.1:", firstPort+mathrand.IntN(portCount))
		if slices.Contains(addresses, address) {
			continue
		}
		if err := tryAddress(address); err != nil {
			lastErr = err
			continue
		}
		addresses = append(addresses, address)
		if len(addresses) == count {
			return addresses, nil
		}
	}
	return nil, fmt.Errorf("finding free ports on loopback: %w", lastErr)
}

func tryAddress(address string) error {
	tcp, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer tcp.Close()
	udp, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	return udp.Close()
}
