package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"skerry/internal/testneed"
)

// sharedTempDir is used in place of $TMPDIR, which may be a directory that each host has its own of.
const sharedTempDir = "/tmp"

// Network is a set of hosts on one switch, with nothing running on them.
type Network struct {
	// Dir is a directory that all hosts see. Commands start in its "work", which anyone may write to, with its "bin"
	// first on their PATH. It also has "etc", "log" and "state".
	Dir string
	// Env is added to the environment of every command.
	Env []string

	t testing.TB
	// switchHost has the bridge br0, which joins the links of all the hosts. It is not one of them.
	switchHost *Host
	hosts      []*Host
}

// NewNetwork brings up the named hosts, and takes them down when the test ends.
func NewNetwork(t testing.TB, names ...string) *Network {
	t.Helper()
	testneed.Root(t)
	testneed.Programs(t, "ip", "nsenter", "setpriv", "bash")
	dir, err := os.MkdirTemp(sharedTempDir, "skerry-lab-")
	requireNoError(t, err)
	n := &Network{Dir: dir, t: t}
	t.Cleanup(n.tearDown)
	for _, subdir := range []string{"bin", "etc", "log", "state", "work"} {
		requireNoError(t, os.Mkdir(n.Path(subdir), 0o755))
	}
	requireNoError(t, os.Chmod(dir, 0o755))
	requireNoError(t, os.Chmod(n.Path("work"), 0o777|os.ModeSticky))
	n.Write("etc/hosts", "127.0.0.1 localhost\n")
	n.switchHost = n.startNamespaces("switch", setUpSwitch)
	for _, name := range names {
		n.AddHost(name)
	}
	return n
}

const setUpSwitch = "ip link add name br0 type bridge; ip link set dev br0 up"

// setUpHost gives a new host its name and its private mounts. $1 is Network.Dir and $2 is the name.
// A fresh /sys shows the host's own interfaces but hides the cgroup mounts, so those are carried over.
const setUpHost = `
hostname "$2"
mount --bind "$1/etc/hosts" /etc/hosts
mount -t tmpfs -o mode=755 tmpfs /run
mount -t tmpfs -o mode=1777 tmpfs /dev/shm
mount -t tmpfs -o mode=1777 tmpfs /var/tmp
mkdir /run/cgroup
mount --rbind /sys/fs/cgroup /run/cgroup
umount -l /sys
mount -t sysfs sysfs /sys
mount --move /run/cgroup /sys/fs/cgroup`

// keepNamespaces follows a set-up script. It says that the set-up is done, and then waits on its input, to which
// nothing is ever written. The input closes only if the test binary dies, and then all that runs on the host is killed.
const keepNamespaces = `
echo ready
read -r _ || for p in /proc/[0-9]*; do
	[[ $p != /proc/$$ && $p/ns/net -ef /proc/$$/ns/net ]] && kill -KILL "${p#/proc/}" || true
done`

// AddHost brings up one more host, with the next address in 10.77.0.0/16 on its link eth0.
func (n *Network) AddHost(name string) *Host {
	n.t.Helper()
	const hostsPerOctet = 250
	index := len(n.hosts)
	h := n.startNamespaces(name, setUpHost)
	h.Address = fmt.Sprintf("10.77.%d.%d", index/hostsPerOctet, index%hostsPerOctet+1)
	h.switchPort = "v" + strconv.Itoa(index)
	n.hosts = append(n.hosts, h)

	const addLink = "ip link add name %s type veth peer name eth0 netns %d; ip link set dev %[1]s master br0 up"
	n.switchHost.Must(fmt.Sprintf(addLink, h.switchPort, h.ownerPID()))
	h.Must("ip -batch - <<<'addr add " + h.Address + "/16 dev eth0\nlink set dev eth0 up\nlink set dev lo up'")
	n.Write("etc/hosts", n.Read("etc/hosts")+h.Address+" "+name+"\n")
	return h
}

// startNamespaces starts a shell in new namespaces, which runs the set-up script and then stays as their owner.
func (n *Network) startNamespaces(name, setUp string) *Host {
	n.t.Helper()
	owner := exec.Command("bash", "-ec", setUp+keepNamespaces, "-", n.Dir, name)
	owner.SysProcAttr = &syscall.SysProcAttr{
		Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWNS,
		Setsid:       true,
	}
	var stderr strings.Builder
	owner.Stderr = &stderr
	_, err := owner.StdinPipe() // The Cmd keeps the pipe open until it is waited for.
	requireNoError(n.t, err)
	stdout, err := owner.StdoutPipe()
	requireNoError(n.t, err)
	if err := owner.Start(); err != nil {
		testneed.Lacks(n.t, fmt.Sprintf("the right to make namespaces (%v)", err))
	}
	var ready string
	if _, err := fmt.Fscanln(stdout, &ready); err != nil {
		exitErr := owner.Wait()
		n.t.Fatalf("setting up %s: %v: %s", name, exitErr, stderr.String())
	}
	return &Host{
		Name:           name,
		network:        n,
		t:              n.t,
		namespaceOwner: owner,
	}
}

// Host returns the host of this name, and fails the test if there is none.
func (n *Network) Host(name string) *Host {
	n.t.Helper()
	for _, h := range n.hosts {
		if h.Name == name {
			return h
		}
	}
	n.t.Fatalf("there is no host %q", name)
	return nil
}

// Hosts lists the hosts in the order in which they were added.
func (n *Network) Hosts() []*Host {
	return n.hosts
}

// Path returns the absolute path of a file in Dir.
func (n *Network) Path(name string) string {
	return filepath.Join(n.Dir, name)
}

// Write puts an executable file in Dir. It writes in place, so that a file that hosts have mounted changes for them.
func (n *Network) Write(name, text string) {
	n.t.Helper()
	requireNoError(n.t, os.WriteFile(n.Path(name), []byte(text), 0o755))
}

// Read returns the text of a file in Dir, or nothing if it is missing.
func (n *Network) Read(name string) string {
	text, _ := os.ReadFile(n.Path(name))
	return string(text)
}

// tearDown kills all that runs on the hosts, which ends their namespaces, and removes Dir.
// If $SKERRY_KEEP is set, a failed test keeps Dir, with the logs and data in it.
func (n *Network) tearDown() {
	hosts := slices.Clone(n.hosts)
	if n.switchHost != nil {
		hosts = append(hosts, n.switchHost)
	}
	killAll(hosts...)
	for _, h := range hosts {
		_ = h.namespaceOwner.Process.Kill()
		_ = h.namespaceOwner.Wait() // It was killed.
	}
	if n.t.Failed() && os.Getenv("SKERRY_KEEP") != "" {
		n.t.Logf("kept %s", n.Dir)
		return
	}
	if err := os.RemoveAll(n.Dir); err != nil {
		n.t.Error(err)
	}
}
