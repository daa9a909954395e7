//go:build long

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"skerry/integration/lab"
	"skerry/job"
	"skerry/node/api"
)

// BenchmarkForming starts real daemons, and then watches an idle one that is no voter.
// By then its supervisor has exited.
func BenchmarkForming(b *testing.B) {
	for _, count := range []int{14, 140} {
		b.Run(fmt.Sprint(count, "-daemons"), func(b *testing.B) {
			c := lab.Start(b, lab.Options{Hosts: lab.Names(count), Unstarted: true})
			began := time.Now()
			var starting sync.WaitGroup
			for _, h := range c.Hosts() {
				starting.Go(func() { c.StartDaemon(h.Name) })
			}
			starting.Wait()
			c.AwaitIdle()
			formed := time.Since(began)

			const settling, watching = 35 * time.Second, 15 * time.Second
			time.Sleep(settling)
			pids := c.Host(c.Other(append(c.AwaitLeader("n1", 3).Voters, lab.Names(count/2)...)...)).Processes()
			before := cpuTime(pids...)
			time.Sleep(watching)
			report(b, map[string]float64{
				"s-to-form":      formed.Seconds(),
				"idle-%-of-core": 100 * (cpuTime(pids...) - before).Seconds() / watching.Seconds(),
				"idle-MB":        megabytes("VmRSS", pids...),
				"idle-heap-MB":   megabytes("RssAnon", pids...),
			})
		})
	}
}

// BenchmarkDeepQueue times sbatch while simulated nodes work through a queue of separate jobs, each with 3 kB of
// environment.
func BenchmarkDeepQueue(b *testing.B) {
	for _, nodes := range []int{100, 1000} {
		b.Run(fmt.Sprintf("%d-simulated-nodes-%d-jobs", nodes, 100*nodes), func(b *testing.B) {
			c, leader := startSimulated(b, nodes)
			client := api.Client{Socket: fmt.Sprintf("/proc/%d/root%s", c.PID(leader), api.DefaultSocket)}
			const submitters = 16
			var all sync.WaitGroup
			for first := range submitters {
				all.Go(func() {
					for i := first; i < 105*nodes; i += submitters {
						must(api.Submit.Do(b.Context(), client, sampleJob(i)))
					}
				})
			}
			all.Wait()
			from := c.Host(c.Other(leader))
			report(b, map[string]float64{
				"sbatch-ms":        figureFrom(b, from, "time", "sbatch", "--comment=1s", "-t", "5", "--wrap", "true"),
				"unlisted-peak-MB": megabytes("VmHWM", c.PID(leader)),
				"follower-peak-MB": megabytes("VmHWM", c.PID(from.Name)),
			})
			saveProfiles(c, leader)
			report(b, map[string]float64{
				"waiting":        must(strconv.ParseFloat(from.Must("squeue -h -t PD -o %i | wc -l"), 64)),
				"leader-peak-MB": megabytes("VmHWM", c.PID(leader)),
			})
		})
	}
}

// saveProfiles has `skerry debug` write the leader's archive to the path in $SKERRY_PROFILES, if that is set.
func saveProfiles(c *lab.Cluster, leader string) {
	if path := os.Getenv("SKERRY_PROFILES"); path != "" {
		c.Host(leader).Must("skerry debug --seconds 2 " + path)
	}
}

// sampleJob takes from a quarter of a node to all of it, for one to three minutes.
func sampleJob(i int) api.Submission {
	return api.Submission{
		Request: job.Request{
			Name: fmt.Sprint("sample-", i), Batch: true, WorkDir: "/tmp", TimeLimit: time.Duration(1+i%8) * time.Hour,
			SharedShape: &job.Shape{CPUsPerTask: simulatedCPUs >> (i % 3)}, Comment: fmt.Sprint(60+i%120, "s"),
		},
		Program: &job.Program{
			Script: fmt.Sprint("#!/bin/sh\n./analyse ", i),
			Env: job.JoinEnviron(append(slices.Repeat([]string{"NAME=" + strings.Repeat("x", 55)}, 50),
				fmt.Sprint("SAMPLE=", i))),
		},
	}
}

// BenchmarkLongHistory runs jobs to their end on simulated nodes. One user has 1,000, spread evenly among them.
func BenchmarkLongHistory(b *testing.B) {
	for _, jobs := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(jobs, "-jobs"), func(b *testing.B) {
			c, leader := startSimulated(b, 32)
			h := c.Host(leader)
			const batch = 20_000
			for range jobs / batch {
				own := 1000 * batch / jobs
				h.As(4001).Must(fmt.Sprintf("sbatch -W --comment=0s --array=1-%d --wrap true", own))
				h.Must(fmt.Sprintf("sbatch -W --comment=0s --array=1-%d --wrap true", batch-own))
			}
			from := c.Host(c.Other(leader))
			from.Prints("sacct -Xn -u 4001 -S now-1day | wc -l", "1000")
			report(b, map[string]float64{
				"sacct-job-ms":   figureFrom(b, from, "time", "sacct", "-j", fmt.Sprint(jobs/2+5000)),
				"sacct-day-ms":   figureFrom(b, from, "time", "sacct", "-u", "4001", "-S", "now-1day"),
				"leader-heap-MB": megabytes("RssAnon", c.PID(leader)),
				"history-MB":     float64(must(os.Stat(c.Path("state/"+leader+"/history.db"))).Size()) / 1e6,
			})
			for _, name := range lab.Names(3) {
				c.Signal(name, syscall.SIGKILL)
			}
			began := time.Now()
			for _, name := range lab.Names(3) {
				c.StartDaemon(name)
			}
			from.Becomes("sacct -Xn -u 4001 -S now-1day | wc -l", "1000")
			report(b, map[string]float64{"s-to-restart": time.Since(began).Seconds()})
		})
	}
}

// BenchmarkSlowLink runs an array with a script of 3.9 MB on seven nodes, whose leader has a link of 100 Mbit/s.
// Meanwhile another user runs one srun after another, on whichever node has a CPU free.
func BenchmarkSlowLink(b *testing.B) {
	c := lab.Start(b, lab.Options{Hosts: lab.Names(7)})
	leader := c.Host(c.AwaitLeader("n1", 3).Leader)
	leader.LimitRate(100)
	h := c.Host(c.Other(leader.Name))
	h.Must(`{ printf '#!/bin/sh\nexit 0\n'; head -c 2900000 /dev/urandom | base64; } > large.sh`)

	// longestWaitDuring returns the bystander's slowest srun, in milliseconds, while a user's script runs.
	longestWaitDuring := func(script string) float64 {
		load := h.As(4001).Command("bash", "-ec", script)
		check(load.Start())
		ended := make(chan error, 1)
		go func() { ended <- load.Wait() }()
		var longest time.Duration
		for len(ended) == 0 {
			began := time.Now()
			h.As(4002).Must("srun true")
			longest = max(longest, time.Since(began))
		}
		check(<-ended)
		return float64(longest.Milliseconds())
	}
	whileSubmitting := longestWaitDuring("sbatch --parsable -H -a 1-200%40 -o /dev/null large.sh > id; sleep 1")
	before := leader.SentBytes()
	whileRunning := longestWaitDuring("scontrol release $(<id); sbatch -W -o /dev/null -d afterok:$(<id) --wrap true")
	report(b, map[string]float64{
		"submitting-wait-ms": whileSubmitting,
		"running-wait-ms":    whileRunning,
		"leader-sent-MB":     float64(leader.SentBytes()-before) / 1e6,
	})
}

// startSimulated starts three real voters, which run no jobs, and the simulated nodes.
func startSimulated(b *testing.B, nodes int) (c *lab.Cluster, leader string) {
	c = lab.Start(b, lab.Options{
		Hosts:     lab.Names(3),
		CPUs:      simulatedCPUs,
		Tables:    "[[nodes]]\nnames = \"n[1-3]\"\ncpus = 0",
		Unstarted: true,
	})
	for _, name := range lab.Names(3) {
		c.StartDaemon(name)
	}
	leader = c.AwaitLeader("n1", 3).Leader
	h := c.AddHost("simulator")
	simulator := roleOn(h, "simulate", c.Path("etc/skerry.toml"), c.Host(leader).Address+":7680", h.Address+":7681",
		strconv.Itoa(nodes))
	check(simulator.Start())
	b.Cleanup(func() {
		check(simulator.Process.Kill())
		_ = simulator.Wait() // It was killed.
	})
	c.Host(leader).Becomes("sinfo -h -N -r -t idle -o %N | grep -c ^s", strconv.Itoa(nodes))
	return c, leader
}

func megabytes(field string, pids ...int) (total float64) {
	for _, pid := range pids {
		_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), "\n"+field+":")
		total += must(strconv.ParseFloat(strings.Fields(rest)[0], 64)) * 1024 / 1e6
	}
	return total
}

// cpuTime reads the scheduler's own count, since ticks are too coarse for an idle process.
func cpuTime(pids ...int) (total time.Duration) {
	for _, pid := range pids {
		for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))) {
			total += time.Duration(must(strconv.ParseInt(strings.Fields(string(must(os.ReadFile(path))))[0], 10, 64)))
		}
	}
	return total
}
