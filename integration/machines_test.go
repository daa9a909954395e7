package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

func TestClocksThatAreHoursApartLeaveAgesRight(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), Unstarted: true})
	start := func(name string) {
		c.StartDaemon(name, "--pretend-clock", map[string]string{"n1": "0s", "n2": "3h", "n3": "-5h"}[name])
	}
	for _, name := range lab.Names(3) {
		start(name)
	}
	c.AwaitIdle()
	n1 := c.Host("n1")
	id := n1.Submit("-t 10 -N3 --wrap 'touch began; gate go; srun true'")
	n1.Becomes("ls began", "began")
	young := func(h *lab.Host) {
		h.Becomes("sacct -XnP -o State -j "+id, "RUNNING")
		h.Prints("seconds=$(sacct -XnP -o ElapsedRaw -j "+id+"); ((seconds < 300)) || echo $seconds", "")
		h.Must("squeue -h -o '%M %L' -j " + id + " | grep -E '^[0-4]:.. ([5-9]|10):..$'")
	}
	// Each round has another leader, which has only just started and has heard of no other clock.
	for range 3 {
		old := c.AwaitLeader("n1", 3).Leader
		n1.Becomes("skerry status | grep -c 'its clock is [358]h0m.s'", "2")
		for _, name := range append(without(lab.Names(3), old), old) {
			c.Signal(name, syscall.SIGKILL)
		}
		for _, name := range without(lab.Names(3), old) {
			start(name)
		}
		young(c.Host(c.Other(old)))
		start(old)
		young(c.Host(old))
	}
	n1.Must("touch go")
	n1.Reaches(id, "COMPLETED")
	n1.Prints("sacct -nP -o ElapsedRaw -j "+id+" | awk '$1 >= 300 || $1 < 0'", "")
}

// addressOf is the address that a node gives to the others.
func addressOf(name string) string {
	return "scontrol show node " + name + " | grep -o 'NodeAddr=[0-9.]*'"
}

func TestNodesJoinByAnAddressThatWorks(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), Unstarted: true})
	for i, h := range c.Hosts() {
		// As Debian installs it, with a container bridge whose address comes first and is the same on every host.
		h.Must(fmt.Sprintf(`sed "s/.* $HOSTNAME\$/127.0.1.1 $HOSTNAME/" /etc/hosts >/run/hosts; `+
			`mount --bind /run/hosts /etc/hosts
			ip addr flush dev eth0; ip addr add 172.17.0.1/16 dev eth0; ip addr add %s/16 dev eth0; `+
			`ip addr add 10.88.0.%d/24 dev eth0`, h.Address, i+1))
	}
	for _, name := range []string{"n1", "n3", "n2"} {
		c.StartDaemon(name)
	}
	c.AwaitIdle()
	for _, h := range c.Hosts() {
		h.Becomes(addressOf(h.Name), "NodeAddr="+h.Address)
		h.Prints("srun -N3 hostname | sort | xargs", "n1 n2 n3")
	}

	c.Crash(lab.Names(3)...)
	c.Configure(lab.Options{Top: `network = "10.99.0.0/24"`})
	c.Host("n1").Refuses("skerry serve --config ../etc/skerry.toml --state ../state/n1", "10.99.0.0/24", "10.88.0.1")
	c.Configure(lab.Options{Top: `network = "10.88.0.0/24"`})
	c.StartDaemons()
	for i, h := range c.Hosts() {
		h.Becomes(addressOf(h.Name), fmt.Sprint("NodeAddr=10.88.0.", i+1))
		h.Prints("srun -N3 hostname | sort | xargs", "n1 n2 n3")
	}
}

func TestUsersKnownOnlyThroughNSS(t *testing.T) {
	t.Parallel()
	if found, _ := filepath.Glob("/usr/lib/*libnss_extrausers.so.2"); found == nil {
		found, _ = filepath.Glob("/usr/lib/*/libnss_extrausers.so.2")
		if found == nil {
			testneed.Lacks(t, "libnss-extrausers")
		}
	}
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1), Top: `admins = "wardens"`, Unstarted: true})
	n1 := c.Host("n1")
	n1.Must(`mount -t tmpfs -o mode=755 tmpfs /var/lib/extrausers
		echo 'remote:x:4001:4001::/var/tmp/remote:/bin/bash' >/var/lib/extrausers/passwd
		printf '%s\n' visitors:x:4001: wardens:x:4100:remote >/var/lib/extrausers/group
		printf '%s: files extrausers\n' passwd group >/run/nsswitch.conf; ` +
		`mount --bind /run/nsswitch.conf /etc/nsswitch.conf`)
	c.StartDaemon("n1")
	remote := n1.As(4001, 4100)
	id := remote.Submit(`--export=NONE -o out --wrap 'echo $USER $SLURM_JOB_USER $HOME $(id -Gn); sleep 1000'`)
	remote.Becomes("cat out", "remote remote /var/tmp/remote visitors wardens")
	n1.Prints("squeue -h -u remote -o '%i %u %g'; sacct -XnP -u remote -o User,Group",
		id+" remote visitors\nremote|visitors")
	remote.Must("scontrol update NodeName=n1 State=DRAIN Reason=test")
	n1.Must("scancel -u remote")
	n1.Reaches(id, "CANCELLED")
}

func TestFilesAreOpenedAsTheirUserWhenRootCannot(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1), Unstarted: true})
	squashed := []string{"setpriv", "--bounding-set", "-dac_override,-dac_read_search"}
	c.StartDaemonAs(append(squashed, "skerry"), "n1")
	n1 := c.Host("n1")
	ann := n1.As(4001)
	ann.Must(`mkdir -m 700 home; cd home; echo fed >in; printf '#!/bin/sh\ncat; ls in\n' >program; chmod +x program`)
	n1.Refuses(strings.Join(squashed, " ")+" ls home", "Permission denied")
	id := ann.Must(`cd home; sbatch --parsable -W -i in -o logs/out --wrap './program; ` +
		`srun -i in -o step.out ./program; cat step.out'`)
	ann.Prints("skerry logs "+id+"; cd home; srun ./program <in", "fed\nin\nfed\nin\nfed\nin")
}

func TestAHungFileSystemStallsOnlyThoseWhoUseIt(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	n1 := c.Host("n1")
	ann := n1.As(4001)
	bob := n1.As(4002)
	ann.Must("mkdir hung")
	earlier := ann.Submit("-W -o hung/out --wrap 'echo hello'")
	n1.MountHung("hung")
	// It holds the directory's lock, and whoever waits for that cannot be killed.
	ann.Must("touch hung/first >/dev/null 2>&1 &")
	stalled := ann.Submit("-o " + c.Path("work/hung/out") + " --wrap true")
	ann.Reaches(stalled, "RUNNING")
	ann.Must("for i in {1..33}; do skerry logs " + earlier + " 2>>complaints & done >/dev/null 2>&1")
	ann.ComesToSay("cat complaints", "which is the limit")
	id := bob.Submit("-W -o out --wrap 'srun echo served'")
	bob.Prints("skerry logs "+id, "served")
	ann.ComesToSay("skerry why "+stalled, "held up on n1", "waiting for its directory, files or program")
	bob.Says("skerry status", "job "+stalled+" is waiting", "hung file system")

	c.Signal("n1", syscall.SIGTERM)
	c.Configure(lab.Options{Nodes: fmt.Sprintf("mounts = [%q]", c.Path("work/hung"))})
	c.StartDaemon("n1")
	bob.ComesToSay("skerry status", "hung does not answer")
	ann.Must("scancel " + stalled)
	ann.Reaches(stalled, "CANCELLED")
	c.Signal("n1", syscall.SIGTERM)
	c.Configure(lab.Options{})
	c.StartDaemon("n1")
	requireRanOnce(bob, bob.Submit(countingJob))
}
