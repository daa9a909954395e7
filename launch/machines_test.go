package launch

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"skerry/internal/testneed"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/topology"
)

// machineVariable tells a test binary that another has started it, and where.
const machineVariable = "SKERRY_TEST_MACHINE"

// anywhere selects the tests that must pass whatever a node can enforce.
const anywhere = "ScriptRuns|NoProcessOutlives|ScratchIs|CancelSends|CPUTime|Suspension|SignalsReach|Adopted|" +
	"StepsEnd|JobsOutlive|DeadSupervisor|Shutdown|KillForMemory|SegmentsAreSwept"

// copySelf puts the test binary where any user can run it.
func copySelf(t *testing.T) string {
	dir, err := os.MkdirTemp("", "launch-test-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	self, err := os.ReadFile("/proc/self/exe")
	must(t, err)
	must(t, os.Chmod(dir, 0o755))
	syscall.ForkLock.RLock() // A child forked now would keep the file open for writing.
	defer syscall.ForkLock.RUnlock()
	must(t, os.WriteFile(dir+"/launch.test", self, 0o755))
	return dir + "/launch.test"
}

func rerun(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	cmd.Dir = "/"
	if output, err := cmd.CombinedOutput(); err != nil || strings.Contains(string(output), "--- SKIP") {
		t.Errorf("%v:\n%s", err, output)
	} else {
		t.Logf("%s", output)
	}
}

func TestWithoutRoot(t *testing.T) {
	testneed.Root(t)
	self := copySelf(t)
	for name, attributes := range map[string]*syscall.SysProcAttr{
		"as a user": {Credential: &syscall.Credential{Uid: nobody, Gid: nobody}},
		"in a user namespace": {
			Cloneflags:  syscall.CLONE_NEWUSER,
			Credential:  &syscall.Credential{NoSetGroups: true},
			UidMappings: []syscall.SysProcIDMap{{HostID: nobody, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: nobody, Size: 1}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command(self, "-test.v", "-test.parallel=4", "-test.run", anywhere+"|OnThisMachine/rootless")
			cmd.Env = []string{"PATH=" + job.StandardPath, machineVariable + "=rootless"}
			cmd.SysProcAttr = attributes
			rerun(t, cmd)
		})
	}
}

// TestOnThisMachine has the checks that need a special machine: the one above, or that of the integration tests'
// TestOnCgroupV2.
func TestOnThisMachine(t *testing.T) {
	switch os.Getenv(machineVariable) {
	case "rootless":
		t.Run("rootless", testUnenforcedLimitsAreReported)
	case "systemd":
		t.Run("restart", testUnitRestart)
		t.Run("SMT", testSMT)
		t.Run("swap", testSwap)
	default:
		n := newNode(t)
		equal(t, "whether there are cgroups exactly when no unenforced limit says otherwise",
			len(n.cgroups()) > 0, !n.lacks("cpuacct"))
	}
}

func testUnenforcedLimitsAreReported(t *testing.T) {
	n := newNode(t)
	for _, what := range []string{"memory", "cpuset", "pids", "devices"} {
		equal(t, "whether "+what+" is reported missing", n.lacks(what), true)
	}
	j := n.job()
	j.User.UID++
	n.StartRun(j, n.host, contract.RunControl{}, 0)
	run := n.end(j)
	equal(t, "the cause of another user's job", kind(run.Cause), job.ByNodeFault)
	equal(t, "the reason to drain", run.Drain, "")
}

// serveOnce is the daemon of testUnitRestart. It starts one job if it finds none, and waits.
func serveOnce(dir string) {
	r, recorded, err := Open(Config{Dir: dir + "/state", Cluster: filepath.Base(dir), Node: testNode})
	if err != nil {
		panic(err)
	}
	host := contract.HostSettings{Hardware: topology.Hardware{CPUs: []topology.CPU{{Threads: []int{5}}}}}
	if n := (node{Client: r, dir: dir + "/work", host: host}); len(recorded) == 0 {
		n.start(n.job(), "echo $$ >job; until [[ -e go ]]; do sleep 0.1; done; "+
			"cat /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/../{memory.max,cpuset.cpus}")
	}
	for e := range r.Events() {
		if e.Ended != nil {
			fmt.Println("ended by", e.Ended.Cause, "with gaps", r.Unenforced(), "and", r.Close())
			return
		}
	}
}

func testUnitRestart(t *testing.T) {
	n := newNode(t)
	must(t, n.Close())
	systemd := func(args ...string) {
		output, err := exec.Command(args[0], args[1:]...).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v: %s", args, err, output)
		}
	}
	self, err := os.Executable()
	must(t, err)
	top := filepath.Dir(n.dir)
	must(t, os.Symlink(self, top+"/daemon"))
	systemd("systemd-run", "--unit=launch-test", "-p", "DefaultDependencies=no",
		"-p", "StandardOutput=append:"+n.dir+"/log", top+"/daemon", top)
	pid := n.pid("job")
	systemd("systemctl", "restart", "launch-test")
	systemd("systemctl", "daemon-reload")
	equal(t, "whether the job lives", alive(pid), true)
	n.touch("go")
	n.until("the new daemon hears of the end", func() bool { return n.read("log") != "" })
	equal(t, "its report", n.read("log"), "ended by <nil> with gaps [] and <nil>")
	equal(t, "the job's limits", n.read("out"), fmt.Sprint(int64(500*topology.MiB), "\n5"))
}

func testSMT(t *testing.T) {
	n := newNode(t)
	machine, err := topology.Detect()
	must(t, err)
	equal(t, "the cores", fmt.Sprint(machine.Cores), "[{[0 1] 0 0} {[2 3] 0 0} {[4 5] 1 1} {[6 7] 1 1}]")
	for _, c := range []struct {
		smt       topology.SMT
		cpus      []int
		exclusive job.Exclusive
		want      string
	}{
		{topology.EachThread, []int{4, 5}, "", "4-5"},
		{topology.WholeCores, []int{2, 3}, job.ExclusiveNUMA, "4-7"},
		{topology.FirstThread, []int{2, 3}, "", "4,6"},
		{topology.FirstThread, []int{0, 1, 2, 3}, job.ExclusiveNode, "0-7"},
	} {
		n.host.Hardware, err = topology.Offer(machine, topology.Overrides{SMT: c.smt})
		must(t, err)
		j := n.job()
		j.Allocation[0].CPUs = c.cpus
		j.Request.EditShape().Exclusive = c.exclusive
		n.run(j, "taskset -pc 0-7 $$ >/dev/null; grep _allowed_list /proc/self/status")
		equal(t, fmt.Sprint(c.smt, c.cpus), n.read("out"), "Cpus_allowed_list:\t"+c.want+"\nMems_allowed_list:\t0-1")
	}
}

func testSwap(t *testing.T) {
	n := newNode(t)
	n.withHog()
	for percent, want := range map[int]job.CauseKind{0: job.ByMemory, 200: ""} {
		n.host.SwapPercent = percent
		j := n.job()
		j.Allocation[0].Memory = 30 * topology.MiB
		step, _ := n.run(j, "./hog 45 0s")
		equal(t, fmt.Sprintf("the cause with %d%% of swap", percent), kind(step.Cause), want)
	}
}
