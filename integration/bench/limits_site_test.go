//go:build long

package bench

// This file keeps the cluster on which the rows of BenchmarkLimits run.

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"

	"skerry/integration/lab"
)

const (
	loadUID      = 4001
	bystanderUID = 4002

	// reusableGrowthMB is how much the leader may have grown for its cluster to be used again. Memory that Go has
	// freed and kept would hide as much of the next load's growth.
	reusableGrowthMB = 15

	simulatedNodeCount = 8
)

// limitsSite is three voters: the leader, a node for the load and a node for the bystander.
//
// The cluster outlasts a row, for as long as that blurs no figure. So the site stands in for the test that lab ties a
// cluster to: it keeps the clean-ups for discard, and passes all else to the row that is running.
type limitsSite struct {
	testing.TB
	cleanups []func()

	// cluster is nil while there is none.
	cluster   *lab.Cluster
	leader    string
	loadHost  *lab.Host
	bystander *lab.Host

	// freshMB is the leader's memory when the cluster was new.
	freshMB float64
	// lastRow is the row that has used the cluster last.
	lastRow limit
}

func (s *limitsSite) Cleanup(cleanup func()) {
	s.cleanups = append(s.cleanups, cleanup)
}

// discard takes the cluster down, if there is one.
func (s *limitsSite) discard() {
	cleanups := s.cleanups
	s.cleanups = nil
	s.cluster = nil
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}

// prepare makes the cluster idle, and runs a row's set-up for one size.
func (s *limitsSite) prepare(row limit, size int) *trial {
	if s.isReusableFor(row) {
		s.loadHost.Becomes(fmt.Sprintf("scancel -u 0,%d,%d; squeue -h -o %%A", loadUID, bystanderUID), "")
	} else {
		s.discard()
		s.start(row.simulated)
	}
	s.lastRow = row

	t := &trial{site: s, size: size, host: s.loadHost}
	if !row.admin {
		t.host = s.loadHost.As(loadUID)
	}
	t.dir = must(os.MkdirTemp(s.cluster.Path("work"), "trial"))
	check(os.Chown(t.dir, loadUID, loadUID))
	if row.setUp != "" {
		setUp := t.run(row.setUp)
		if setUp.status != 0 {
			s.Fatalf("the set-up failed %s", setUp)
		}
		t.setUpOutput = setUp.stdout
	}
	return t
}

func (s *limitsSite) isReusableFor(row limit) bool {
	if s.cluster == nil || s.lastRow.lasting || s.lastRow.simulated != row.simulated {
		return false
	}
	return megabytes("VmRSS", s.cluster.PID(s.leader)) < s.freshMB+reusableGrowthMB
}

func (s *limitsSite) start(simulated bool) {
	options := lab.Options{
		Hosts: lab.Names(3),
		Tables: "[web]\nlisten = \"127.0.0.1:7690\"\nsign_in = true\n" +
			"[notify]\nwebhooks = \"http://127.0.0.1:7690\"\n",
		Unstarted: true,
	}
	if simulated {
		options.CPUs = simulatedCPUs
		options.Tables += "[[nodes]]\nnames = \"n[1-3]\"\ncpus = 0"
	}
	c := lab.Start(s, options)
	const slowMailer = `mail_command = "sh -c 'grep ^To: >>%s; sleep 0.05'"`
	options.Top = fmt.Sprintf(slowMailer, c.Path("work/recipients"))
	c.Configure(options)
	c.Write("work/recipients", "")
	c.StartDaemons()
	// Other users cannot reach the test binary where Go builds it.
	run("install", must(os.Executable()), c.Path("bin/bench"))

	s.cluster = c
	s.leader = c.AwaitLeader("n1", 3).Leader
	s.loadHost = c.Host(c.Other(s.leader))
	s.bystander = c.Host(c.Other(s.leader, s.loadHost.Name)).As(bystanderUID)
	if simulated {
		s.startSimulatedNodes()
	} else {
		c.AwaitIdle()
	}
	s.freshMB = megabytes("VmRSS", c.PID(s.leader))
}

func (s *limitsSite) startSimulatedNodes() {
	c := s.cluster
	h := c.AddHost("simulator")
	count := strconv.Itoa(simulatedNodeCount)
	leaderAddress := c.Host(s.leader).Address + ":7680"
	simulator := roleOn(h, "simulate", c.Path("etc/skerry.toml"), leaderAddress, h.Address+":7681", count)
	check(simulator.Start())
	c.Env = append(c.Env, fmt.Sprint("SIMULATOR=", simulator.Process.Pid))
	s.Cleanup(func() {
		_ = simulator.Process.Kill() // It may have been killed with its host.
		_ = simulator.Wait()
	})
	s.loadHost.Becomes("sinfo -h -N -r -t idle -o %N | grep -c ^s", count)
}

// totalMB is the memory of all that runs on the cluster's hosts.
func (s *limitsSite) totalMB() float64 {
	total := 0
	for _, h := range s.cluster.Hosts() {
		for _, pid := range h.Processes() {
			// A process that has exited meanwhile counts for nothing.
			statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
			var virtual, resident, shared int
			_, _ = fmt.Sscan(string(statm), &virtual, &resident, &shared)
			total += (resident - shared) * os.Getpagesize()
		}
	}
	return float64(total) / 1e6
}
