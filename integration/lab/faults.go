package lab

// This file has the faults that a test can cause: first those of a host's network, then those of its power and disk.

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"skerry/internal/testneed"
	"skerry/node/config"
)

// Unplug takes the host's link out of the switch, so that nothing passes either way.
func (h *Host) Unplug() {
	h.t.Helper()
	h.setSwitchPort("nomaster")
}

// Replug undoes Unplug.
func (h *Host) Replug() {
	h.t.Helper()
	h.setSwitchPort("master br0")
}

// SetSwitchMTU sets the MTU of the host's port on the switch. If that is less than the host's own, large packets
// vanish there without an error.
func (h *Host) SetSwitchMTU(mtu int) {
	h.t.Helper()
	// A virtual link passes a whole burst of packets unchecked, so the hosts must send them one by one.
	for _, sender := range h.network.hosts {
		sender.In(h.t).Must("ip link set dev eth0 gso_max_segs 1")
	}
	h.setSwitchPort(fmt.Sprintf("mtu %d", mtu))
}

// setSwitchPort runs `ip link set` on the switch's end of the host's link.
func (h *Host) setSwitchPort(setting string) {
	h.t.Helper()
	h.network.switchHost.In(h.t).Must("ip link set dev " + h.switchPort + " " + setting)
}

// DropPacketsFrom makes the host drop what these others send it, while what it sends them still arrives.
func (h *Host) DropPacketsFrom(senders ...*Host) {
	h.t.Helper()
	var addresses []string
	for _, sender := range senders {
		addresses = append(addresses, sender.Address)
	}
	h.AddFirewallRule(fmt.Sprintf("ip saddr { %s } drop", strings.Join(addresses, ", ")))
}

// RefuseConnections makes the host refuse every TCP connection that others open to skerry's port.
func (h *Host) RefuseConnections() {
	h.t.Helper()
	h.AddFirewallRule(fmt.Sprintf("iifname eth0 tcp dport %d reject with tcp reset", config.DefaultPort))
}

// AddFirewallRule adds a rule of nftables for incoming packets.
func (h *Host) AddFirewallRule(rule string) {
	h.t.Helper()
	testneed.Programs(h.t, "nft")
	h.Must("nft 'table ip lab { chain input { type filter hook input priority 0; " + rule + "; }; }'")
}

// ClearFirewall undoes DropPacketsFrom, RefuseConnections and AddFirewallRule.
func (h *Host) ClearFirewall() {
	h.t.Helper()
	h.Must("nft delete table ip lab")
}

// ChangeAddress gives the host another address in 10.77.0.0/16, and makes its name resolve to that.
func (h *Host) ChangeAddress(address string) {
	h.t.Helper()
	h.Must("ip addr flush dev eth0; ip addr add " + address + "/16 dev eth0")
	hostsFile := h.network.Read("etc/hosts")
	h.network.Write("etc/hosts", strings.Replace(hostsFile, "\n"+h.Address+" ", "\n"+address+" ", 1))
	h.Address = address
}

// MountHung mounts a file system on the host that never answers, until the host crashes.
func (h *Host) MountHung(dir string) {
	h.t.Helper()
	if _, err := os.Stat("/dev/fuse"); err != nil {
		testneed.Lacks(h.t, "/dev/fuse")
	}
	// The server of this FUSE mount is sleep, which inherits the device and never reads a request from it.
	h.Must("mkdir -p " + dir + `; exec 3<>/dev/fuse
		mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0,allow_other hung ` + dir + `
		setsid -f sleep infinity >/dev/null 2>&1`)
}

// Crash kills everything on the hosts at once, as a power cut would. Unlike a power cut, it loses no unsynced writes.
func (c *Cluster) Crash(names ...string) {
	c.t.Helper()
	var hosts []*Host
	for _, name := range names {
		hosts = append(hosts, c.Host(name))
	}
	killAll(hosts...)
	for _, name := range names {
		c.AwaitExit(name)
	}
}

// Reboot crashes the hosts at the same moment, and starts their daemons again.
func (c *Cluster) Reboot(names ...string) {
	c.t.Helper()
	c.Crash(names...)
	for _, name := range names {
		c.StartDaemon(name)
	}
}

// Wipe removes the data directory of a host whose daemon is stopped.
func (c *Cluster) Wipe(name string) {
	c.t.Helper()
	requireNoError(c.t, os.RemoveAll(c.stateDir(name)))
}

// Damage flips one bit in each copy of the text, in those files of a host's data directory that match the pattern.
// The test fails if there is no copy, since it would then prove nothing.
func (c *Cluster) Damage(name, pattern, text string) {
	c.t.Helper()
	paths, err := filepath.Glob(filepath.Join(c.stateDir(name), pattern))
	requireNoError(c.t, err)
	original := []byte(text)
	damaged := []byte(text)
	damaged[0] ^= 1
	copies := 0
	for _, path := range paths {
		data, err := os.ReadFile(path)
		requireNoError(c.t, err)
		copies += bytes.Count(data, original)
		requireNoError(c.t, os.WriteFile(path, bytes.ReplaceAll(data, original, damaged), 0o600))
	}
	if copies == 0 {
		c.t.Fatalf("%q is in none of %v", text, paths)
	}
}
