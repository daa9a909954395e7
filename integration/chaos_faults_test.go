//go:build long

package integration

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"skerry/integration/lab"
	"skerry/launch"
)

// chaosFault is one kind of fault of one host.
type chaosFault struct {
	name   string
	weight int
	// alone is set for the loss of stored data, which is safe only while the other voters hold everything.
	alone bool
	// inject causes the fault, and returns what undoes it. Number is random, for a fault that has more to choose.
	inject func(h *lab.Host, number int) (repair func())
}

func (c *chaos) kindsOfFault() []chaosFault {
	restart := func(h *lab.Host) func() { return func() { c.StartDaemon(h.Name) } }
	kinds := []chaosFault{
		{"wipe", 1, true, func(h *lab.Host, _ int) func() {
			c.Crash(h.Name)
			h.Must("find ../state/$HOSTNAME -mindepth 1 -delete")
			return restart(h)
		}},
		{"damaged file", 3, true, func(h *lab.Host, number int) func() {
			c.Crash(h.Name)
			damageFile(h, number)
			return restart(h)
		}},
		{"power cut of all", 1, true, func(*lab.Host, int) func() {
			c.Reboot(lab.Names(5)...)
			return func() {}
		}},
		{"power cut", 6, false, func(h *lab.Host, _ int) func() {
			c.Crash(h.Name)
			return restart(h)
		}},
		{"stopped", 4, false, func(h *lab.Host, _ int) func() {
			c.Signal(h.Name, syscall.SIGTERM)
			return restart(h)
		}},
		{"deaf to one", 3, false, func(h *lab.Host, _ int) func() {
			h.DropPacketsFrom(c.Host(c.Other(h.Name)))
			return h.ClearFirewall
		}},
		{"cut from one", 4, false, c.cutPair},
		{"frozen supervisor", 4, false, freezeSupervisors},
		{"full disk", 4, false, fillDisk},
		{"hung file system", 3, false, hangFileSystem},
	}
	for _, fault := range leaderFaults() {
		kinds = append(kinds, chaosFault{fault.name, 4, false, func(h *lab.Host, _ int) func() {
			fault.inject(c.Cluster, h.Name)
			return func() { fault.repair(c.Cluster, h.Name) }
		}})
	}
	return kinds
}

// injectFault makes one fault. The seed decides them all, except which node leads or is faulty at the time.
func (c *chaos) injectFault() {
	var weighted []chaosFault
	for _, fault := range c.kindsOfFault() {
		for range fault.weight {
			weighted = append(weighted, fault)
		}
	}
	fault := weighted[c.rand.IntN(len(weighted))]
	number := c.rand.IntN(1 << 30)
	atLeader := c.rand.IntN(2) == 0
	spans := []time.Duration{time.Second, 3 * time.Second, 3 * time.Second, 6 * time.Second, 15 * time.Second}
	span := c.upTo(spans[c.rand.IntN(len(spans))])
	if fault.alone {
		c.repairUntil(func() bool { return len(c.faulty) == 0 })
		c.Host("n1").ComesToSay("skerry status", "it can take 2 failures")
	}
	hosts := c.healthyHosts()
	h := hosts[number%len(hosts)]
	if atLeader {
		h = c.leaderAmong(hosts, h)
	}
	line := fmt.Sprintln(time.Now().UTC().Format("15:04:05.000"), h.Name, fault.name, span)
	c.Write("log/faults", c.Read("log/faults")+line)
	repair := fault.inject(h, number/len(hosts))
	c.faults[fault.name]++
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faulty[h.Name] = activeFault{time.Now().Add(span), repair}
}

// damageFile overwrites a few bytes of one of a stopped host's files, in the part of it that is in use.
func damageFile(h *lab.Host, number int) {
	patterns := []string{"raft/*.log", "history.db", "runs/journal*"}
	h.Must(fmt.Sprintf(`file=$(ls -S ../state/$HOSTNAME/%s 2>/dev/null | head -1); [ -f "$file" ] || exit 0
		used=$(tr -d '\0' <$file | wc -c)
		printf damage | dd of=$file bs=1 seek=$((%d %% (used + 1))) conv=notrunc status=none`,
		patterns[number%len(patterns)], number/len(patterns)))
}

// cutPair stops all traffic between the host and one other, while both still reach the rest.
func (c *chaos) cutPair(h *lab.Host, number int) (repair func()) {
	others := without(lab.Names(5), h.Name)
	h.Must(fmt.Sprintf(`nft 'table ip pair {
		chain input { type filter hook input priority 0; ip saddr %[1]s drop; }
		chain output { type filter hook output priority 0; ip daddr %[1]s drop; }
	}'`, c.Host(others[number%len(others)]).Address))
	return func() { h.Must("nft delete table ip pair") }
}

func freezeSupervisors(h *lab.Host, _ int) (repair func()) {
	var frozen []int
	for _, pid := range h.Processes() {
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // One that has exited is no supervisor.
		isSupervisor := strings.HasPrefix(string(command), launch.SupervisorName+"\x00")
		if isSupervisor && syscall.Kill(pid, syscall.SIGSTOP) == nil {
			frozen = append(frozen, pid)
		}
	}
	return func() {
		for _, pid := range frozen {
			_ = syscall.Kill(pid, syscall.SIGCONT) // Its daemon may have replaced it.
		}
	}
}

func fillDisk(h *lab.Host, _ int) (repair func()) {
	h.Must("cat /dev/zero >../state/$HOSTNAME/filler 2>/dev/null || true")
	return func() { h.Must("rm ../state/$HOSTNAME/filler") }
}

// hangFileSystem also sends the host a job that writes there. That one may fail, so the audit leaves it out.
func hangFileSystem(h *lab.Host, _ int) (repair func()) {
	server := h.Must(`mkdir -p /var/tmp/hung; exec 3<>/dev/fuse
		mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0,allow_other hung /var/tmp/hung
		setsid sleep infinity >/dev/null 2>&1 & echo $!
		exec 3>&-
		sbatch -Q -J ` + hungJob + ` -w $HOSTNAME ` +
		`--wrap 'srun -o /var/tmp/hung/out true' -o /dev/null >/dev/null 2>&1 &`)
	return func() { h.Must("kill " + server + "; umount -l -c /var/tmp/hung") }
}

const hungJob = "hung"
