package lab

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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
		c.StartDaemons()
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
