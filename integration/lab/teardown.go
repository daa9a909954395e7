package lab

// This file takes a cluster down at the end of its test. The daemons are killed and so cannot clean up, which leaves
// their cgroups and scratch directories for the lab to remove. Network.tearDown then removes the hosts.

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A failed test shows the last lines of each daemon's log, unless it has so many hosts that they would bury the error.
const (
	logLinesShown    = 40
	maxHostsWithLogs = 10
)

func (c *Cluster) tearDown() {
	for _, dir := range c.Cgroups() {
		thaw(dir)
	}
	// A cgroup can be removed only once its processes have gone, which takes a moment after they are killed.
	Eventually(c.t, func() error {
		killAll(c.hosts...)
		return c.removeCgroups()
	})
	scratchDirs, _ := filepath.Glob("/tmp/skerry." + c.Name + ".*") // Only a malformed pattern is an error.
	for _, dir := range scratchDirs {
		requireNoError(c.t, os.RemoveAll(dir))
	}
	for _, h := range c.hosts {
		c.checkLog(h.Name)
	}
}

// Cgroups lists the cluster's cgroup directories in every hierarchy, parents first.
func (c *Cluster) Cgroups() []string {
	var dirs []string
	visit := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil // The cgroups of other tests come and go during the walk.
		}
		if strings.Contains(path, "/skerry."+c.Name+".") {
			dirs = append(dirs, path)
			return nil
		}
		if strings.HasPrefix(entry.Name(), "skerry.") {
			return fs.SkipDir // It belongs to another cluster.
		}
		return nil
	}
	_ = filepath.WalkDir("/sys/fs/cgroup", visit) // The function never returns an error.
	return dirs
}

// thaw unfreezes a cgroup of version 1, whose frozen processes would outlive a kill. It ignores any other cgroup.
func thaw(dir string) {
	file, err := os.OpenFile(filepath.Join(dir, "freezer.state"), os.O_WRONLY, 0)
	if err != nil {
		return
	}
	defer file.Close()
	_, _ = file.WriteString("THAWED") // If this fails, so will the removal of the cgroup.
}

func (c *Cluster) removeCgroups() error {
	var failures []error
	for _, dir := range slices.Backward(c.Cgroups()) {
		if err := os.Remove(dir); err != nil {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

// checkLog fails the test if a Go program crashed on the host, and shows the end of the log if the test has failed.
func (c *Cluster) checkLog(name string) {
	log := c.Read(logFile(name))
	if strings.Contains(log, "\ngoroutine ") {
		c.t.Errorf("a process of %s crashed", name)
	}
	if !c.t.Failed() || len(c.hosts) > maxHostsWithLogs {
		return
	}
	lines := strings.Split(log, "\n")
	lastLines := lines[max(0, len(lines)-logLinesShown):]
	c.t.Logf("the log of %s ends:\n%s", name, strings.Join(lastLines, "\n"))
}
