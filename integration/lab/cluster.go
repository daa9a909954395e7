package lab

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"skerry/node/config"
)

// Options shapes a cluster. The zero value gives n1 to n4, with 8 CPUs and 16000 MB each.
type Options struct {
	Hosts    []string
	CPUs     int
	MemoryMB int
	// More lines for the config file: at its top, in the [[nodes]] table of every host, and at its end.
	Top, Nodes, Tables string
	// Unstarted leaves the daemons for the test to start.
	Unstarted bool
}

// Cluster is a network with the skerry binary, Slurm's names and one config file, etc/skerry.toml.
type Cluster struct {
	*Network
	Name string

	options Options
	secret  string
	mu      sync.Mutex
	daemons map[string]*daemon
}

type daemon struct {
	pid    int
	exited chan struct{}
}

// Names makes n1 to nN.
func Names(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint("n", i+1))
	}
	return names
}

// Start makes a cluster, waits until every node is idle, and takes it down when the test ends.
func Start(t testing.TB, o Options) *Cluster {
	t.Helper()
	if o.Hosts == nil {
		o.Hosts = Names(4)
	}
	c := &Cluster{Name: "lab" + strings.ToLower(rand.Text()[:8]), secret: config.NewSecret(), daemons: map[string]*daemon{}}
	c.Network = NewNetwork(t, o.Hosts...)
	t.Cleanup(c.stop)
	check(t, os.Symlink(Binary(t), c.Path("bin/skerry")))
	c.hosts[0].Must("skerry link " + c.Path("bin"))
	c.Write("bin/gate", "#!/bin/sh\n# Returns once the file exists.\nuntil [ -e \"$1\" ]; do sleep 0.05; done\n")
	c.Configure(o)
	if !o.Unstarted {
		for _, h := range c.hosts {
			c.StartDaemon(h.Name)
		}
		c.AwaitIdle()
	}
	return c
}

// Configure writes the config file anew. The hosts stay as they were if o names none.
func (c *Cluster) Configure(o Options) {
	c.t.Helper()
	if o.Hosts == nil {
		o.Hosts = c.options.Hosts
	}
	c.options = o
	joining := ""
	if len(o.Hosts) > 1 {
		joining = fmt.Sprintf("secret = %q\npeers = %q", c.secret, strings.Join(o.Hosts[:min(3, len(o.Hosts))], ","))
	}
	text := fmt.Sprintf("cluster = %q\npretend_hardware = true\n%s\n%s\n\n[[nodes]]\ncpus = %d\nmemory = \"%dM\"\n%s\n\n%s\n",
		c.Name, joining, o.Top, cmp.Or(o.CPUs, 8), cmp.Or(o.MemoryMB, 16000), o.Nodes, o.Tables)
	check(c.t, os.WriteFile(c.Path("etc/skerry.toml"), []byte(text), 0o600))
}

// AwaitIdle waits until every host is an idle node.
func (c *Cluster) AwaitIdle() {
	c.t.Helper()
	c.hosts[0].Becomes("sinfo -h -N -r -t idle -o %N | sort -u | wc -l", fmt.Sprint(len(c.hosts)))
}

// StartDaemon starts a host's daemon, with more arguments if any, and waits for its socket. Its log is log/NAME.log.
func (c *Cluster) StartDaemon(name string, args ...string) {
	c.t.Helper()
	c.StartDaemonAs([]string{"skerry"}, name, args...)
}

// StartDaemonAs is StartDaemon with another binary, or with a program in front that ends by executing skerry.
func (c *Cluster) StartDaemonAs(program []string, name string, args ...string) {
	c.t.Helper()
	h := c.Host(name)
	log, err := os.OpenFile(c.Path("log/"+name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	check(c.t, err)
	defer log.Close()
	cmd := h.Command(slices.Concat(program, []string{"serve", "--config", c.Path("etc/skerry.toml"), "--state", c.Path("state/" + name)}, args)...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setsid: true}
	check(c.t, cmd.Start())
	d := &daemon{pid: cmd.Process.Pid, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Tests kill it, and read its log.
		close(d.exited)
	}()
	c.mu.Lock()
	c.daemons[name] = d
	c.mu.Unlock()
	Eventually(c.t, func() error {
		_, err := os.Stat(fmt.Sprintf("/proc/%d/root/run/skerry/skerry.sock", h.holder.Process.Pid))
		if !c.Serving(name) {
			return nil
		}
		return err
	})
}

func (c *Cluster) daemon(name string) *daemon {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.daemons[name]
}

// PID is that of a host's daemon.
func (c *Cluster) PID(name string) int { return c.daemon(name).pid }

// Serving reports whether a host's daemon has been started and has not exited.
func (c *Cluster) Serving(name string) bool {
	d := c.daemon(name)
	if d == nil {
		return false
	}
	select {
	case <-d.exited:
		return false
	default:
		return true
	}
}

// Signal signals a host's daemon. After KILL or TERM, it waits for the daemon to exit.
func (c *Cluster) Signal(name string, signal syscall.Signal) {
	c.t.Helper()
	if c.Serving(name) {
		check(c.t, syscall.Kill(c.PID(name), signal))
	}
	if signal == syscall.SIGKILL || signal == syscall.SIGTERM {
		c.awaitExit(name)
	}
}

func (c *Cluster) awaitExit(name string) {
	c.t.Helper()
	Eventually(c.t, func() error {
		if c.Serving(name) {
			return fmt.Errorf("the daemon of %s is still running", name)
		}
		return nil
	})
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

// Status is the part of `skerry status --json` that says who holds the state.
type Status struct {
	Leader string   `json:"leader"`
	Voters []string `json:"voters"`
}

// AwaitLeader waits until the named host sees a leader, none of those excluded, and at least that many voters.
func (c *Cluster) AwaitLeader(from string, voters int, excluded ...string) (s Status) {
	c.t.Helper()
	Eventually(c.t, func() error {
		r := c.Host(from).Run("skerry status --json")
		s = Status{}
		if err := json.Unmarshal([]byte(r.Stdout), &s); err != nil || s.Leader == "" || len(s.Voters) < voters || slices.Contains(excluded, s.Leader) {
			return fmt.Errorf("want a leader other than %v, with %d voters; got %s", excluded, voters, r)
		}
		return nil
	})
	return s
}

// Other names a host that is none of these.
func (c *Cluster) Other(names ...string) string {
	return c.hosts[slices.IndexFunc(c.hosts, func(h *Host) bool { return !slices.Contains(names, h.Name) })].Name
}

// Cgroups lists the cluster's cgroup directories, parents first.
func (c *Cluster) Cgroups() (dirs []string) {
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error { // Others' come and go meanwhile.
		switch {
		case err != nil || !entry.IsDir():
		case strings.Contains(path, "/skerry."+c.Name+"."):
			dirs = append(dirs, path)
		case strings.HasPrefix(entry.Name(), "skerry."):
			return fs.SkipDir
		}
		return nil
	})
	return dirs
}

// stop also removes what killed daemons leave outside the lab's directory.
func (c *Cluster) stop() {
	for _, dir := range c.Cgroups() {
		if f, err := os.OpenFile(filepath.Join(dir, "freezer.state"), os.O_WRONLY, 0); err == nil {
			_, _ = f.WriteString("THAWED") // A frozen process of cgroup v1 would outlive its kill.
			_ = f.Close()
		}
	}
	Eventually(c.t, func() (err error) {
		killAll(c.hosts...)
		for _, dir := range slices.Backward(c.Cgroups()) {
			err = errors.Join(err, os.Remove(dir))
		}
		return err
	})
	scratch, _ := filepath.Glob("/tmp/skerry." + c.Name + ".*") // The pattern is sound.
	for _, dir := range scratch {
		check(c.t, os.RemoveAll(dir))
	}
	for _, h := range c.hosts {
		log := c.Read("log/" + h.Name + ".log")
		if strings.Contains(log, "\ngoroutine ") {
			c.t.Errorf("a process of %s crashed", h.Name)
		}
		if lines := strings.Split(log, "\n"); c.t.Failed() && len(c.hosts) <= 10 {
			c.t.Logf("the log of %s ends:\n%s", h.Name, strings.Join(lines[max(0, len(lines)-40):], "\n"))
		}
	}
}

var built struct {
	once sync.Once
	dir  string
	err  error
}

// Binary is a skerry built from this tree, or else $SKERRY_BINARY. Any user can run it.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("SKERRY_BINARY"); path != "" {
		return path
	}
	built.once.Do(func() {
		if built.dir, built.err = os.MkdirTemp("/tmp", "skerry-build-"); built.err != nil {
			return
		}
		cmd := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", built.dir, "skerry")
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := cmd.CombinedOutput(); err != nil {
			built.err = fmt.Errorf("building skerry: %w\n%s", err, output)
			return
		}
		built.err = os.Chmod(built.dir, 0o755)
	})
	check(t, built.err)
	return filepath.Join(built.dir, "skerry")
}

// Main is the TestMain of a package that uses Binary.
func Main(m *testing.M) {
	m.Run()
	if built.dir != "" {
		_ = os.RemoveAll(built.dir) // The tests are over, and nothing can be done about it.
	}
}
