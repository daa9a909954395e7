// Package lab starts test hosts on one Linux machine, and real skerry daemons on them.
//
// Each host has its own network, UTS and mount namespace, with a private
// /etc/hosts, /run, /dev/shm and /var/tmp. Every other path is shared, as on a
// cluster's file system. The bridge has a namespace too, so the machine's own
// network is untouched, and the namespaces have no names, so none is left behind.
package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"skerry/internal/testneed"
)

// Network is hosts on one switch, with nothing running on them.
type Network struct {
	// Dir is shared by all hosts. Commands start in its "work", which anyone may write to, with its "bin" first on PATH.
	Dir string
	// Env is added to the environment of every command.
	Env []string

	t     testing.TB
	hub   *Host
	hosts []*Host
}

// NewNetwork brings up the named hosts, and takes them down when the test ends.
func NewNetwork(t testing.TB, names ...string) *Network {
	t.Helper()
	testneed.Root(t)
	testneed.Programs(t, "ip", "nsenter", "setpriv", "bash")
	dir, err := os.MkdirTemp("/tmp", "skerry-lab-") // Not $TMPDIR, which may be one that the hosts do not share.
	check(t, err)
	n := &Network{Dir: dir, t: t}
	t.Cleanup(n.stop)
	for _, sub := range []string{"bin", "etc", "log", "state", "work"} {
		check(t, os.Mkdir(n.Path(sub), 0o755))
	}
	check(t, os.Chmod(dir, 0o755))
	check(t, os.Chmod(n.Path("work"), 0o777|os.ModeSticky))
	n.Write("etc/hosts", "127.0.0.1 localhost\n")
	n.hub = n.hold("hub", "ip link add name br0 type bridge; ip link set dev br0 up")
	for _, name := range names {
		n.AddHost(name)
	}
	return n
}

// A fresh /sys shows the host's own interfaces but hides the cgroup mounts, so those are carried over.
const hostSetUp = `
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

// AddHost plugs in one more host. Its link is eth0.
func (n *Network) AddHost(name string) *Host {
	n.t.Helper()
	h := n.hold(name, hostSetUp)
	i := len(n.hosts)
	h.Address = fmt.Sprintf("10.77.%d.%d", i/250, i%250+1)
	h.port = "v" + strconv.Itoa(i)
	n.hosts = append(n.hosts, h)
	n.hub.Must(fmt.Sprintf("ip link add name %s type veth peer name eth0 netns %d; ip link set dev %[1]s master br0 up", h.port, h.holder.Process.Pid))
	h.Must("ip -batch - <<<'addr add " + h.Address + "/16 dev eth0\nlink set dev eth0 up\nlink set dev lo up'")
	n.Write("etc/hosts", n.Read("etc/hosts")+h.Address+" "+name+"\n")
	return h
}

// The input closes only if the test dies, and then all that runs on the host goes with it.
const holding = `
echo ready
read -r _ || for p in /proc/[0-9]*; do
	[[ $p != /proc/$$ && $p/ns/net -ef /proc/$$/ns/net ]] && kill -KILL "${p#/proc/}" || true
done`

// hold starts a process that keeps new namespaces alive.
func (n *Network) hold(name, setUp string) *Host {
	n.t.Helper()
	cmd := exec.Command("bash", "-ec", setUp+holding, "-", n.Dir, name)
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWNS, Setsid: true}
	var complaint strings.Builder
	cmd.Stderr = &complaint
	_, err := cmd.StdinPipe()
	check(n.t, err)
	out, err := cmd.StdoutPipe()
	check(n.t, err)
	if err := cmd.Start(); err != nil {
		testneed.Lacks(n.t, fmt.Sprintf("the right to make namespaces (%v)", err))
	}
	if _, err := fmt.Fscanln(out, new(string)); err != nil {
		n.t.Fatalf("setting up %s: %v: %s", name, cmd.Wait(), &complaint)
	}
	return &Host{Name: name, network: n, t: n.t, holder: cmd}
}

// Host finds a host by name.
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
func (n *Network) Hosts() []*Host { return n.hosts }

// Path is the absolute name of a file in Dir.
func (n *Network) Path(name string) string { return filepath.Join(n.Dir, name) }

// Write puts an executable file in Dir, in place, so that a mounted one changes too.
func (n *Network) Write(name, text string) {
	n.t.Helper()
	check(n.t, os.WriteFile(n.Path(name), []byte(text), 0o755))
}

// Read returns a file in Dir, or nothing if it is missing.
func (n *Network) Read(name string) string {
	text, _ := os.ReadFile(n.Path(name))
	return string(text)
}

func (n *Network) stop() {
	all := n.hosts
	if n.hub != nil {
		all = append(all, n.hub)
	}
	killAll(all...)
	for _, h := range all {
		_ = h.holder.Process.Kill()
		_ = h.holder.Wait() // It was killed.
	}
	if n.t.Failed() && os.Getenv("SKERRY_KEEP") != "" {
		n.t.Logf("kept %s", n.Dir)
	} else if err := os.RemoveAll(n.Dir); err != nil {
		n.t.Error(err)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
