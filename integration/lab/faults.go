package lab

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"skerry/internal/testneed"
)

// Cut unplugs the host's cable.
func (h *Host) Cut() { h.network.hub.In(h.t).Must("ip link set dev " + h.port + " nomaster") }

// Heal undoes Cut.
func (h *Host) Heal() { h.network.hub.In(h.t).Must("ip link set dev " + h.port + " master br0") }

// Deafen makes the host drop what these others send it, while what it sends still arrives.
func (h *Host) Deafen(to ...*Host) {
	h.t.Helper()
	testneed.Programs(h.t, "nft")
	var addresses []string
	for _, other := range to {
		addresses = append(addresses, other.Address)
	}
	h.Must(fmt.Sprintf("nft 'table ip deaf { chain input { type filter hook input priority 0; ip saddr { %s } drop; }; }'", strings.Join(addresses, ", ")))
}

// Firewall makes the host refuse every TCP connection that others open to it.
func (h *Host) Firewall() {
	h.t.Helper()
	testneed.Programs(h.t, "nft")
	h.Must("nft 'table ip deaf { chain input { type filter hook input priority 0; " +
		"iifname eth0 tcp dport 7680 reject with tcp reset; }; }'")
}

// NarrowPort gives the host's switch port a smaller MTU than its link, so that large packets vanish there.
func (h *Host) NarrowPort(mtu int) {
	h.t.Helper()
	// A virtual link passes whole bursts unchecked, where a cable would carry packets.
	for _, other := range h.network.hosts {
		other.In(h.t).Must("ip link set dev eth0 gso_max_segs 1")
	}
	h.network.hub.In(h.t).Must(fmt.Sprint("ip link set dev ", h.port, " mtu ", mtu))
}

// Hear undoes Deafen and Firewall.
func (h *Host) Hear() { h.t.Helper(); h.Must("nft delete table ip deaf") }

// Move gives the host another address in 10.77.0.0/16, and its name follows.
func (h *Host) Move(address string) {
	h.t.Helper()
	h.Must("ip addr flush dev eth0; ip addr add " + address + "/16 dev eth0")
	h.network.Write("etc/hosts", strings.Replace(h.network.Read("etc/hosts"), "\n"+h.Address+" ", "\n"+address+" ", 1))
	h.Address = address
}

// Hang mounts a file system on the host that never answers, until the host crashes.
func (h *Host) Hang(dir string) {
	h.t.Helper()
	if _, err := os.Stat("/dev/fuse"); err != nil {
		testneed.Lacks(h.t, "/dev/fuse")
	}
	h.Must("mkdir -p " + dir + `; exec 3<>/dev/fuse
		mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0,allow_other hung ` + dir + `
		setsid -f sleep infinity >/dev/null 2>&1`)
}

// Crash kills everything on the hosts at once, as a power cut would, though what was written stays.
func (c *Cluster) Crash(names ...string) {
	c.t.Helper()
	var hosts []*Host
	for _, name := range names {
		hosts = append(hosts, c.Host(name))
	}
	killAll(hosts...)
	for _, name := range names {
		c.awaitExit(name)
	}
}

// Reboot cuts the hosts' power at the same moment, and starts their daemons again.
func (c *Cluster) Reboot(names ...string) {
	c.t.Helper()
	c.Crash(names...)
	for _, name := range names {
		c.StartDaemon(name)
	}
}

// Wipe removes a stopped host's data directory.
func (c *Cluster) Wipe(name string) {
	c.t.Helper()
	check(c.t, os.RemoveAll(c.Path("state/"+name)))
}

// Damage flips a bit in each copy of the text in those of a host's data files that match the pattern.
func (c *Cluster) Damage(name, pattern, text string) {
	c.t.Helper()
	paths, err := filepath.Glob(c.Path("state/" + name + "/" + pattern))
	check(c.t, err)
	damaged := false
	for _, path := range paths {
		data, err := os.ReadFile(path)
		check(c.t, err)
		damaged = damaged || bytes.Contains(data, []byte(text))
		check(c.t, os.WriteFile(path, bytes.ReplaceAll(data, []byte(text), append([]byte{text[0] ^ 1}, text[1:]...)), 0o600))
	}
	if !damaged {
		c.t.Fatalf("%q is in none of %v", text, paths)
	}
}
