package integration

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"skerry/integration/lab"
)

// shortNodeTimeout shortens the wait for a silent node to 10 s, for a voter to 4 s, and a lease to 5 s.
const shortNodeTimeout = `node_timeout = "10s"`

// leaderFault takes a leader away, and later gives it back.
type leaderFault struct {
	name           string
	inject, repair func(c *lab.Cluster, name string)
}

func leaderFaults() []leaderFault {
	return []leaderFault{
		{
			name:   "killed",
			inject: func(c *lab.Cluster, name string) { c.Signal(name, syscall.SIGKILL) },
			repair: func(c *lab.Cluster, name string) { c.StartDaemon(name) },
		},
		{
			name:   "frozen",
			inject: func(c *lab.Cluster, name string) { c.Signal(name, syscall.SIGSTOP) },
			repair: func(c *lab.Cluster, name string) { c.Signal(name, syscall.SIGCONT) },
		},
		{
			name:   "cut off",
			inject: func(c *lab.Cluster, name string) { c.Host(name).Unplug() },
			repair: func(c *lab.Cluster, name string) { c.Host(name).Replug() },
		},
		{
			name:   "deaf",
			inject: func(c *lab.Cluster, name string) { c.Host(name).DropPacketsFrom(c.Hosts()...) },
			repair: func(c *lab.Cluster, name string) { c.Host(name).ClearFirewall() },
		},
	}
}

// submitDuringFault injects a fault at the leader, and at once submits a job on every other host.
// It returns how long the slowest took.
func submitDuringFault(
	t *testing.T, c *lab.Cluster, leader string, fault leaderFault,
) (ids []string, took time.Duration) {
	t.Helper()
	results := make(chan lab.Result, len(c.Hosts()))
	fault.inject(c, leader)
	began := time.Now()
	for _, h := range c.Hosts() {
		if h.Name != leader {
			go func() { results <- h.Run("sbatch --parsable " + countingJob) }()
		}
	}
	for range len(c.Hosts()) - 1 {
		r := <-results
		if r.Status != 0 || r.Stderr != "" {
			t.Fatalf("sbatch with the leader %s: %s", fault.name, r)
		}
		ids = append(ids, r.Stdout)
	}
	return ids, time.Since(began)
}

func TestCommandsAndJobsOutlastTheLeader(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	total := 0
	for i, fault := range leaderFaults() {
		leader := c.AwaitLeader("n1", 3).Leader
		h := c.Host(c.Other(leader))
		// Each node's task counts to 100: half before the fault, and the rest under it.
		h.Must(fmt.Sprintf(`(srun -l -N4 sh -c 'seq 50; gate go%d; seq 51 100' >out%[1]d 2>&1; `+
			`echo $? >status%[1]d) </dev/null >/dev/null 2>&1 &`, i))
		h.Becomes(fmt.Sprintf("wc -l <out%d", i), "200")
		ids, took := submitDuringFault(t, c, leader, fault)
		t.Logf("leader %s: sbatch took %s", fault.name, took)
		requireRanOnce(h, ids...)
		h.Must(fmt.Sprint("touch go", i))
		h.Becomes(fmt.Sprintf("test $(wc -l <out%d) -ge 350", i), "")
		fault.repair(c, leader)
		h.Becomes(fmt.Sprintf("cat status%d", i), "0")
		h.Prints(fmt.Sprintf("for rank in 0 1 2 3; do sed -n \"s/^$rank: //p\" out%d | diff - <(seq 100); done; "+
			"wc -l <out%[1]d", i), "400")
		c.AwaitIdle()
		total += len(ids) + 1
		c.Host(leader).Prints("sacct -XnP -o State | uniq -c | xargs", fmt.Sprint(total, " COMPLETED"))
	}
}

func TestJobsKeepTheirLimitsAndExitCodesWithoutADaemon(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	n1 := c.Host("n1")
	start := func(options, then string) string {
		return n1.Submit(options + ` -o /dev/null --wrap 'echo $$ >pid.$SLURM_JOB_ID; gate go; ` + then + `'`)
	}
	exits := start("", "exit 42")
	grows := start("--mem=50M", "exec dd if=/dev/zero of=/dev/null bs=200M count=1")
	spins := start("--cpu-time=0:01", "while :; do :; done")
	stays := start("", "gate end; srun nproc >cpus")
	n1.Becomes("cat pid.* | wc -l", "4")
	c.Signal("n1", syscall.SIGKILL)
	n1.Must("touch go")
	for _, id := range []string{exits, grows, spins} {
		n1.Becomes("test ! -e /proc/$(<pid."+id+")", "")
	}
	n1.Must("touch end")
	c.StartDaemon("n1")
	for id, state := range map[string]string{
		exits: "FAILED",
		grows: "OUT_OF_MEMORY",
		spins: "TIMEOUT",
		stays: "COMPLETED",
	} {
		n1.Reaches(id, state)
	}
	n1.Prints("sacct -XnP -o ExitCode -j "+exits+"; cat cpus", "42:0\n1")
}

func TestEveryNodeLosesPowerUnderLoad(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), CPUs: 2})
	n1 := c.Host("n1")
	c.AwaitLeader("n1", 3)
	for _, h := range c.Hosts() {
		h.Must(`while sbatch --parsable --no-requeue ` + countingJob + ` >>acknowledged; do :; done >/dev/null 2>&1 &`)
	}
	n1.Becomes("test $(ls ran.* | wc -l) -ge 30", "")
	n1.Must("sacct -XnP -s COMPLETED -S 2020-01-01 -E now -o JobID,Start,End,NodeList >before; test -s before")
	c.Reboot(lab.Names(3)...)
	n1.Becomes("squeue -h | wc -l", "0")
	n1.Must("sacct -XnP -o JobID,Start,End,NodeList >after; sacct -XnP -o JobID,State >states")
	n1.Prints("grep -vxFf after before || true", "")
	n1.Prints("grep -vxFf <(cut -d'|' -f1 states) acknowledged || true", "")
	n1.Prints("sort acknowledged | uniq -d; grep -cH ran ran.* | grep -v ':[01]$' || true", "")
	// Only a job that was on one of the 6 CPUs may have failed with its node.
	n1.Prints("grep -Ev 'COMPLETED|NODE_FAIL' states || true; test $(grep -c NODE_FAIL states) -le 6", "")
	n1.Prints(`sed -n 's/|COMPLETED//p' states | while read id; do test -s ran.$id || echo $id; done`, "")
}

func TestAPartitionedNodeRunsNothingTwice(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), Top: shortNodeTimeout})
	leader := c.AwaitLeader("n1", 3).Leader
	lone := c.Host(leader)
	h := c.Host(c.Other(leader))
	others := strings.Join([]string{h.Name, c.Other(leader, h.Name)}, ",")
	h.Must("scontrol update NodeName=" + others + " State=DRAIN Reason=test")
	plain := h.Submit(`-o /dev/null --wrap 'echo ran >>ran.$SLURM_JOB_ID; gate go; exit 7'`)
	leased := h.Submit(`--requeue -o /dev/null ` +
		`--wrap 'flock -n lock sh -c "hostname >>hosts; gate go" || { [ $? != 1 ] || touch overlap; }'`)
	h.Becomes("cat hosts ran."+plain, leader+"\nran")
	h.Must("scontrol update NodeName=" + others + " State=RESUME")
	lone.Unplug()

	// The old leader acknowledges nothing, and does not pass off what it knows as the queue.
	refusals := make(chan lab.Result, 2)
	go func() { refusals <- lone.Run("sbatch --wrap true") }()
	c.AwaitLog(leader, "no longer leads")
	go func() { refusals <- lone.Run("squeue") }()
	h.Reaches(plain, "NODE_FAIL")
	h.Becomes("wc -l <hosts", "2")
	h.Says("skerry status", leader+": down")
	lone.ComesToSay("skerry status", "missing: "+strings.ReplaceAll(others, ",", ", "))
	for range 2 {
		if r := <-refusals; r.Status <= 0 || r.Stdout != "" || !strings.Contains(r.Stderr, "leader") {
			t.Errorf("want a refusal for lack of a leader, got %s", r)
		}
	}
	h.Must("touch go")
	h.Reaches(leased, "COMPLETED")
	lone.Replug()
	h.Reaches(plain, "FAILED") // The late report corrects the record.
	c.AwaitIdle()
	h.Prints("sacct -XnP -o JobID,ExitCode; cat ran.*; wc -l <hosts; test ! -e overlap",
		plain+"|7:0\n"+leased+"|0:0\nran\n2")
}

func TestANodeThatNoVoterCanTalkToUnseatsNobody(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3)})
	leader := c.Host(c.AwaitLeader("n1", 3).Leader)
	deaf := c.Host(c.Other(leader.Name))
	deaf.AddFirewallRule("meta l4proto tcp drop")
	leader.ComesToSay("skerry status", deaf.Name+": not responding")
	requireRanOnce(leader, leader.Submit(countingJob), leader.Submit(countingJob))
	deaf.ComesToSay("skerry status", "cannot be reached from "+deaf.Name)
	leader.Prints("cat ../log/*.log | grep -c 'giving the lead' || true", "0")
	deaf.ClearFirewall()
	c.AwaitIdle()
	requireRanOnce(deaf, deaf.Submit("-w "+deaf.Name+" "+countingJob))
}

// Gossip may miss a change of leader, so a node must also find the new one by asking.
func TestANodeFindsTheNewLeaderWithoutGossip(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	s := c.AwaitLeader("n1", 3)
	h := c.Host(c.Other(s.Voters...))
	h.Must("nft 'table ip quiet { chain input { type filter hook input priority 0; meta l4proto udp drop; }; }'")
	c.Signal(s.Leader, syscall.SIGSTOP)
	requireRanOnce(h, h.Submit("-w "+h.Name+" "+countingJob))
}
