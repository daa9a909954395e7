package launch

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"skerry/internal/testneed"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/topology"
)

func near(t *testing.T, what string, got, want job.Bytes) {
	t.Helper()
	if got < want-want/10 || got > want+want/10 {
		t.Errorf("%s is %s, want %s within a tenth", what, got, want)
	}
}

func TestKillForMemoryIsExplained(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.withHog()
	j := n.job()
	j.Allocation[0].Memory = 60 * topology.MiB
	step, run := n.run(j, "./hog 120 10m; echo went on")
	equal(t, "the exit of a script whose child was killed", step.Exit, job.Exit{})
	equal(t, "the run's cause", run.Cause, nil)
	c := step.Cause
	if kind(c) != job.ByMemory || c.Limit != 60*topology.MiB || c.StepLimit || *c.Step != job.BatchStep {
		t.Fatalf("the cause is %+v", c)
	}
	n.contains("out", "went on", "exceeded its memory limit", "the job's limit of 60M; raise --mem")
	if !n.lacks("memory") {
		near(t, "the peak", step.Cause.Peak, 60*topology.MiB)
	}
	if log, err := os.Open("/dev/kmsg"); err == nil && log.Close() == nil || n.lacks("memory") {
		equal(t, "the victim", step.Cause.Process, "hog")
	}

	j = n.allocate(n.job())
	s := srunStep(j, 0, 1)
	s.Allocs[0].Memory = 40 * topology.MiB
	n.startStep(j, s, "exec ./hog 120 10m")
	step = n.stepEnd(j, 0)
	if c := step.Cause; kind(c) != job.ByMemory || c.Limit != 40*topology.MiB || !c.StepLimit || step.Exit.Signal != 9 {
		t.Errorf("the step ended with %+v and %+v", step.Exit, c)
	}
}

func TestPeakIsTrue(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.need("memory")
	n.withHog()
	step, run := n.run(n.job(), "./hog 200 50ms")
	near(t, "the step's peak of a short spike", step.Usage.PeakMemory, 200*topology.MiB)
	near(t, "the job's", run.Usage.PeakMemory, 200*topology.MiB)

	// Reading a sparse file fills the page cache, except on a file system in memory.
	// dd holds its buffer and little else, while under the race detector the hog itself takes 19M.
	_, run = n.run(n.job(), "truncate -s 150M big; cat big >/dev/null; dd if=/dev/zero of=/dev/null bs=100M count=1")
	near(t, "the peak beside page cache", run.Usage.PeakMemory, 100*topology.MiB)
	var fs unix.Statfs_t
	must(t, unix.Statfs(n.dir, &fs))
	if fs.Type == unix.EXT4_SUPER_MAGIC {
		near(t, "the kernel's peak", run.Usage.KernelPeak, 250*topology.MiB)
	}
}

func TestJobInheritsNothingFromTheLast(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.need("memory", "cpuset")
	n.withHog()
	cpus := n.host.Hardware.CPUs
	_, first := n.run(n.job(), "./hog 100 0s; for ((i = 0; i < 30000; i++)); do :; done")
	j := n.job()
	j.Allocation[0].CPUs = []int{len(cpus) - 1}
	_, second := n.run(j, "exec grep -h -e Cpus_allowed_list -e job_ /proc/self/status /proc/self/cgroup")
	u := second.Usage
	if u.PeakMemory > 10*topology.MiB || u.KernelPeak > 20*topology.MiB || u.CPU() > first.Usage.CPU()/2 {
		t.Errorf("it used %+v, after a job that used %+v", u, first.Usage)
	}
	n.contains("out", fmt.Sprintf("list:\t%d\n", cpus[len(cpus)-1].Threads[0]),
		"/skerry."+n.config.Cluster+".n1/job_2/step_batch")

	for _, c := range []struct {
		script string
		want   job.CauseKind
	}{{"./hog 60 0s", job.ByMemory}, {"true", ""}} {
		j = n.job()
		j.Allocation[0].Memory = 30 * topology.MiB
		step, _ := n.run(j, c.script)
		equal(t, "the cause", kind(step.Cause), c.want)
	}
}

func TestStepInheritsNoLimitFromTheLastJobs(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.need("memory")
	n.withHog()
	for _, c := range []struct {
		limit  job.Bytes
		script string
		want   job.CauseKind
	}{
		{0, "true", ""},
		{30 * topology.MiB, "true", ""},
		{0, "exec ./hog 60 0s", ""},
		{30 * topology.MiB, "exec ./hog 60 0s", job.ByMemory},
	} {
		j := n.allocate(n.job())
		s := srunStep(j, 0, 1)
		s.Allocs[0].Memory = c.limit
		n.startStep(j, s, c.script)
		equal(t, fmt.Sprint("the cause of ", c), kind(n.stepEnd(j, 0).Cause), c.want)
		n.SetControl(j.Run(), contract.RunControl{Stop: &job.Cause{Kind: job.ByJobEnd}})
		n.end(j)
	}
}

func TestProcessCountIsLimited(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.need("pids")
	n.host.MaxProcesses = 5
	j := n.job()
	const script = "#!/bin/dash\nfor i in 1 2 3 4 5 6; do sleep 600 & echo $i >started; done"
	n.startProgram(j, contract.RunControl{}, program(script))
	n.end(j)
	equal(t, "the children started", n.read("started"), "4")
}

// mask prints the CPUs that a task has after asking for all of them.
const mask = `taskset -pc 0-1023 $$ >/dev/null; nproc; `

func TestJobsAndStepsAreHeldToTheirCPUs(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.need("cpuset")
	testneed.Programs(t, "taskset")
	cpus := n.host.Hardware.CPUs
	if len(cpus) < 2 {
		testneed.Lacks(t, "two CPUs")
	}
	const allowed = "grep Cpus_allowed_list /proc/self/status | cut -f2"
	last := len(cpus) - 1
	j := n.job()
	j.Allocation[0].CPUs = []int{last}
	n.run(j, mask+allowed)
	equal(t, "the job's CPUs", n.read("out"), fmt.Sprint("1\n", cpus[last].Threads[0]))

	j = n.job()
	j.Allocation[0].CPUs = []int{0, last}
	whole := srunStep(n.allocate(j), 0, 1)
	exact := srunStep(j, 1, 1)
	bound := srunStep(j, 2, 2)
	exact.Allocs[0].CPUs = []int{0}
	bound.Options.CPUBind = "threads"
	n.startStep(j, whole, mask+"echo $SLURM_CPUS_ON_NODE")
	n.startStep(j, exact, mask+"echo $SLURM_CPUS_ON_NODE")
	n.startStep(j, bound, allowed)
	for id := range job.StepID(3) {
		equal(t, "the exit", n.stepEnd(j, id).Exit, job.Exit{})
	}
	equal(t, "the whole step's CPUs", n.read("0.0"), "2\n2")
	equal(t, "the exact step's CPUs", n.read("1.0"), "1\n1")
	equal(t, "the bound tasks' CPUs", n.read("2.0")+" "+n.read("2.1"),
		fmt.Sprint(cpus[0].Threads[0], cpus[last].Threads[0]))
}

func TestJobSeesOnlyItsOwnGPUs(t *testing.T) {
	testneed.Root(t)
	t.Parallel()
	n := newNode(t)
	n.need("devices")
	n.host.Hardware.GPUs = nil
	for i := range 3 { // No driver has this major, so opening one that is allowed gives ENXIO.
		path := fmt.Sprintf("%s/gpu%d", n.dir, i)
		must(t, unix.Mknod(path, unix.S_IFCHR, int(unix.Mkdev(60, uint32(i)))))
		must(t, os.Chmod(path, 0o666))
		n.host.Hardware.GPUs = append(n.host.Hardware.GPUs, topology.GPU{Path: path})
	}
	const look = `for i in 0 1 2; do cat gpu$i 2>&1 | grep -q 'No such device' && printf $i; done
echo " cuda=${CUDA_VISIBLE_DEVICES-unset} job=$SLURM_JOB_GPUS step=$SLURM_STEP_GPUS count=$SLURM_GPUS_ON_NODE"
`
	n.run(n.job(), look)
	equal(t, "what a job with none sees", n.read("out"), "cuda=unset job= step= count=")

	j := n.job()
	j.Allocation[0].GPUs = []int{1, 2}
	n.start(j, look+"until [[ -e go ]]; do sleep 0.02; done")
	each := srunStep(j, 0, 2)
	one := srunStep(j, 1, 1)
	each.GPUsPerTask = 1
	one.Allocs[0].GPUs = []int{2}
	n.startStep(j, each, look)
	n.startStep(j, one, look)
	n.stepEnd(j, 0)
	n.stepEnd(j, 1)
	n.touch("go")
	n.end(j)
	equal(t, "what the script sees", n.read("out"), "12 cuda=0,1 job=1,2 step= count=2")
	equal(t, "what the second task sees", n.read("0.1"), "12 cuda=1 job=1,2 step=1,2 count=2")
	equal(t, "what a step with one sees", n.read("1.0"), "2 cuda=0 job=1,2 step=2 count=1")

	must(t, os.Remove(n.dir+"/gpu1"))
	j = n.job()
	j.Allocation[0].GPUs = []int{1}
	run := n.end(n.start(j, "true"))
	equal(t, "the reason to drain after one failure", run.Drain, "")
	if kind(run.Cause) != job.ByNodeFault || !strings.Contains(run.Cause.Detail, "gpu1 is unusable") {
		t.Errorf("a job whose GPU is gone ended by %+v", run.Cause)
	}
}
