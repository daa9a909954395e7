package launch

// The tests of this package run real jobs through a Client and a real supervisor, which is a second run of the test
// binary. So they test the behaviour of both. The supervisor's own tests cannot, since it must not import its client.

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/testneed"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/launch/identity"
	"skerry/launch/protocol"
	"skerry/launch/supervisor"
	"skerry/topology"
)

const (
	testNode = "n1"
	nobody   = 65534
	// testTimeout is how long a test waits for what should come at once, on a busy or emulated machine.
	testTimeout = 60 * time.Second
)

func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case SupervisorName:
		os.Exit(supervisor.Main(os.Args[1:], supervisor.Options{Relay: new(Relay), StuckAfter: time.Second}))
	case "hog":
		hog(os.Args[1], os.Args[2])
	case "mapper":
		holdMapped(os.Args[1:])
	case "daemon":
		serveOnce(os.Args[1])
	default:
		os.Exit(m.Run())
	}
}

// hog holds so many megabytes for so long.
func hog(megabytes, hold string) {
	size, _ := strconv.Atoi(megabytes)
	memory, err := unix.Mmap(-1, 0, size<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	duration, errHold := time.ParseDuration(hold)
	if err != nil || errHold != nil {
		panic(fmt.Sprint(err, errHold))
	}
	for i := 0; i < len(memory); i += 4096 {
		memory[i] = 1
	}
	time.Sleep(duration)
}

// holdMapped makes files and maps them as an MPI library would, says so, and waits to be killed.
func holdMapped(paths []string) {
	for _, path := range paths {
		f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		if err == nil {
			_, err = unix.Mmap(int(f.Fd()), 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		}
		if err != nil || f.Close() != nil {
			panic(err)
		}
	}
	fmt.Println(os.Getpid())
	time.Sleep(time.Hour)
}

// node is a Client with a directory for its jobs to work in.
type node struct {
	*Client
	t      testing.TB
	config Config
	host   contract.HostSettings
	user   job.User
	dir    string
	seen   []contract.Event
	lastID job.ID
}

var clusters atomic.Int32

func newNode(t testing.TB) *node {
	t.Helper()
	machine, err := topology.Detect()
	must(t, err)
	hardware, err := topology.Offer(machine, topology.Overrides{})
	must(t, err)
	top, err := os.MkdirTemp("", "launch-test-")
	must(t, err)
	n := &node{
		t:    t,
		dir:  top + "/work",
		host: contract.HostSettings{Hardware: hardware, KillWait: testTimeout, ScratchDir: top + "/scratch"},
		user: job.User{UID: uint32(os.Getuid()), GID: uint32(os.Getgid()), Name: "tester"},
		config: Config{
			Dir:     top + "/state",
			Cluster: fmt.Sprintf("test%d-%d", os.Getpid(), clusters.Add(1)),
			Node:    testNode,
			Log:     slog.New(slog.DiscardHandler),
		},
	}
	must(t, os.Chmod(top, 0o755))
	must(t, os.Mkdir(n.dir, 0o755))
	if identity.Privileged() {
		n.user = job.User{UID: nobody, GID: nobody, Groups: []uint32{nobody, 4242}, Name: "tester"}
		must(t, os.Chown(n.dir, nobody, nobody))
	}
	n.open()
	t.Cleanup(func() {
		if n.ctx.Err() != nil {
			n.open()
		}
		if err := n.Shutdown(); err != nil {
			t.Error(err)
		}
		log, _ := os.ReadFile(filepath.Join(n.config.Dir, protocol.LogName))
		if t.Failed() || strings.Contains(string(log), "DATA RACE") {
			t.Errorf("the supervisor's log:\n%s", log)
		}
		if left := append(n.cgroups(), n.scratch()...); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
		must(t, os.RemoveAll(top))
	})
	return n
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (n *node) open() (recorded []contract.RecordedRun) {
	n.t.Helper()
	var err error
	n.Client, recorded, err = Open(n.config)
	must(n.t, err)
	n.seen = nil
	return recorded
}

// cgroups finds the node's trees.
func (n *node) cgroups() (dirs []string) {
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != "skerry."+n.config.Cluster+"."+testNode {
			return nil // Others come and go during the walk.
		}
		dirs = append(dirs, path)
		return fs.SkipDir
	})
	return dirs
}

func (n *node) scratch() []string {
	found, err := filepath.Glob(n.host.ScratchDir + "/*")
	must(n.t, err)
	return found
}

func (n *node) lacks(what string) bool {
	return slices.ContainsFunc(n.Unenforced(), func(g contract.UnenforcedLimit) bool { return g.What == what })
}

// need ends a test on a node that cannot enforce these.
func (n *node) need(abilities ...string) {
	n.t.Helper()
	for _, what := range abilities {
		if n.lacks(what) {
			testneed.Lacks(n.t, "the cgroup ability "+what)
		}
	}
}

// withHog puts the program hog in the working directory.
func (n *node) withHog() {
	self, err := os.ReadFile("/proc/self/exe")
	must(n.t, err)
	must(n.t, os.WriteFile(n.dir+"/hog", self, 0o755))
}

// job makes a batch job with one CPU, whose output goes to "out".
func (n *node) job() *job.Job {
	n.lastID++
	return &job.Job{
		ID: n.lastID, User: n.user, Partition: "main",
		Request:    job.Request{Name: "test", Batch: true, WorkDir: n.dir, Files: job.Files{Stdout: "out"}},
		Allocation: job.Allocation{{Node: testNode, Tasks: 1, CPUs: []int{0}, Memory: 500 * topology.MiB}},
	}
}

func program(script string, argv ...string) *job.Program {
	return &job.Program{Script: script, Argv: argv, Env: "PATH=" + job.StandardPath, Umask: 0o022}
}

func (n *node) startProgram(j *job.Job, control contract.RunControl, p *job.Program) {
	n.StartRun(j, n.host, control, 0)
	options := job.StepOptions{WorkDir: j.Request.WorkDir, Files: j.Request.Files}
	n.StartStep(j.Run(), &job.Step{ID: job.BatchStep, Options: options}, p)
}

func (n *node) start(j *job.Job, script string) *job.Job {
	n.startProgram(j, contract.RunControl{}, program("#!/bin/bash\n"+script))
	return j
}

// run runs a script to its end.
func (n *node) run(j *job.Job, script string) (job.StepResult, contract.RunResult) {
	n.t.Helper()
	n.start(j, script)
	return n.stepEnd(j, job.BatchStep), n.end(j)
}

// srunStep makes a step on the job's whole alloc. Each task's output goes to "stepID.rank".
func srunStep(j *job.Job, id job.StepID, tasks int) *job.Step {
	alloc := job.StepAlloc{Node: testNode, CPUs: j.Allocation[0].CPUs, GPUs: j.Allocation[0].GPUs}
	for rank := range tasks {
		alloc.Ranks = append(alloc.Ranks, rank)
	}
	return &job.Step{ID: id, Allocs: []job.StepAlloc{alloc}, Options: job.StepOptions{
		WorkDir: j.Request.WorkDir, NoMPI: true, Files: job.Files{Stdin: "none", Stdout: "%s.%t", Stderr: "%s.%t"},
	}}
}

func (n *node) startStep(j *job.Job, s *job.Step, script string) {
	n.StartStep(j.Run(), s, program("", "bash", "-c", script))
}

func (n *node) event(j *job.Job, what string, wanted func(contract.Event) bool) contract.Event {
	n.t.Helper()
	timeout := time.After(testTimeout)
	for at := 0; ; at++ {
		if at == len(n.seen) {
			select {
			case e := <-n.Events():
				n.seen = append(n.seen, e)
			case <-timeout:
				n.t.Fatalf("job %d had no %s; its output is %q", j.ID, what, n.read("out"))
			}
		}
		if e := n.seen[at]; e.Run == j.Run() && wanted(e) {
			return e
		}
	}
}

func (n *node) stepEnd(j *job.Job, id job.StepID) job.StepResult {
	n.t.Helper()
	return n.event(j, "end of step "+id.String(), func(e contract.Event) bool {
		if e.Ended != nil {
			n.t.Fatalf("job %d ended before its step %s, by %+v", j.ID, id, e.Ended.Cause)
		}
		return e.StepEnded != nil && e.StepEnded.Step == id
	}).StepEnded.Result
}

func (n *node) end(j *job.Job) contract.RunResult {
	n.t.Helper()
	return *n.event(j, "end", func(e contract.Event) bool { return e.Ended != nil }).Ended
}

// sync returns when the supervisor has obeyed everything so far.
func (n *node) sync() {
	n.t.Helper()
	if _, err := n.Live(context.Background(), job.Run{}); err == nil || !strings.Contains(err.Error(), "not running") {
		n.t.Fatalf("asking after a job that does not exist gave %v", err)
	}
}

func (n *node) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(n.dir, name))
	return strings.TrimSpace(string(data))
}

func (n *node) touch(name string) { must(n.t, os.WriteFile(filepath.Join(n.dir, name), nil, 0o644)) }

func (n *node) exists(name string) bool {
	_, err := os.Lstat(filepath.Join(n.dir, name))
	return err == nil
}

func (n *node) until(what string, condition func() bool) {
	n.t.Helper()
	for deadline := time.Now().Add(testTimeout); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			n.t.Fatalf("gave up waiting until %s; the output is %q", what, n.read("out"))
		}
	}
}

// pid waits for a job to write a process id to a file.
func (n *node) pid(name string) (pid int) {
	n.t.Helper()
	n.until(name+" is written", func() bool {
		pid, _ = strconv.Atoi(n.read(name))
		return pid > 0
	})
	return pid
}

func (n *node) contains(name string, parts ...string) {
	n.t.Helper()
	for _, part := range parts {
		if text := n.read(name); !strings.Contains(text, part) {
			n.t.Errorf("%s lacks %q:\n%s", name, part, text)
		}
	}
}

func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %+v, want %+v", what, got, want)
	}
}

func kind(c *job.Cause) job.CauseKind {
	if c == nil {
		return ""
	}
	return c.Kind
}
