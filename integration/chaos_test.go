//go:build long

package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"skerry/integration/lab"
)

var (
	chaosSeed    = flag.Uint64("chaos.seed", 1, "the seed of the chaos test's faults")
	chaosFaults  = flag.Int("chaos.faults", 200, "how many faults the chaos test makes")
	jobsPerFault = flag.Int("chaos.jobs", 50, "how many jobs the chaos test submits for each fault")
)

// chaosScript notes each start in the job's own file, whose lock shows a run that is still alive.
const chaosScript = `#!/bin/sh
exec 9>>"jobs/$SLURM_JOB_NAME"
flock -n 9 || echo overlap >&9
echo "$SLURM_JOB_ID.${SLURM_RESTART_COUNT:-0}" >&9
exec "$@"
`

// chaosKinds are the options of the jobs, in turn. A name ends in the letter of its rule for reruns.
var chaosKinds = []struct{ rule, words string }{
	{"d", "chaos.sh true"},
	{"n", "--no-requeue chaos.sh true"},
	{"l", "--requeue chaos.sh true"},
	{"d", "chaos.sh sleep 0.5"},
	{"n", "--no-requeue chaos.sh sleep 0.5"},
	{"l", "--requeue chaos.sh sleep 1"},
	{"d", "chaos.sh true"},
	{"n", "--no-requeue chaos.sh true"},
	{"d", "chaos.sh true"},
	{"d", "-N2 chaos.sh srun true"},
}

type chaos struct {
	*lab.Cluster
	t       *testing.T
	rand    *rand.Rand
	dueJobs chan struct{} // One for each job that is due.
	serial  atomic.Int64
	faults  map[string]int

	mu           sync.Mutex
	faulty       map[string]activeFault
	acknowledged map[string]string // Job ids by name.
}

type activeFault struct {
	until  time.Time
	repair func()
}

func TestChaos(t *testing.T) {
	began := time.Now()
	c := &chaos{
		Cluster:      lab.Start(t, lab.Options{Hosts: lab.Names(5), Top: shortNodeTimeout, Unstarted: true}),
		t:            t,
		rand:         rand.New(rand.NewPCG(*chaosSeed, 0)),
		dueJobs:      make(chan struct{}, *chaosFaults**jobsPerFault),
		faults:       map[string]int{},
		faulty:       map[string]activeFault{},
		acknowledged: map[string]string{},
	}
	for _, h := range c.Hosts() { // Each has a disk of its own, which can be filled.
		h.Must("mkdir ../state/$HOSTNAME; mount -t tmpfs -o size=256M,mode=755 tmpfs ../state/$HOSTNAME")
	}
	c.StartDaemons()
	c.AwaitIdle()
	c.Write("work/chaos.sh", chaosScript)
	c.Host("n1").Must("mkdir jobs")
	var submitters sync.WaitGroup
	t.Cleanup(submitters.Wait)
	for range 8 {
		submitters.Go(c.submit)
	}
	for range *chaosFaults {
		for range *jobsPerFault {
			c.dueJobs <- struct{}{}
		}
		c.injectFault()
		next := time.Now().Add(c.upTo(2 * time.Second))
		c.repairUntil(func() bool {
			return time.Now().After(next) && len(c.dueJobs) < 2**jobsPerFault && len(c.faulty) < 3
		})
	}
	c.repairUntil(func() bool { return len(c.faulty)+len(c.dueJobs) == 0 })
	close(c.dueJobs)
	submitters.Wait()
	c.audit()
	c.AwaitIdle()
	t.Logf("seed %d, %s, faults %v", *chaosSeed, time.Since(began).Round(time.Second), c.faults)
}

func (c *chaos) upTo(d time.Duration) time.Duration { return time.Duration(c.rand.Int64N(int64(d))) }

func (c *chaos) healthyHosts() (hosts []*lab.Host) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, h := range c.Hosts() {
		if _, isFaulty := c.faulty[h.Name]; !isFaulty {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

// submit gets a job acknowledged for each that is due.
// One whose sbatch fails may exist or not, so the next try has another name.
func (c *chaos) submit() {
	for c.t.Context().Err() == nil {
		select {
		case _, more := <-c.dueJobs:
			if !more {
				return
			}
		case <-c.t.Context().Done():
		}
		for !c.submitOne() && c.t.Context().Err() == nil {
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func (c *chaos) submitOne() bool {
	serial := int(c.serial.Add(1))
	hosts := c.healthyHosts()
	kind := chaosKinds[serial%len(chaosKinds)]
	name := strconv.Itoa(serial) + kind.rule
	argv := strings.Fields("sbatch --parsable -o /dev/null -J " + name + " " + kind.words)
	id, err := hosts[rand.IntN(len(hosts))].Command(argv...).Output()
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.acknowledged[name] = strings.TrimSpace(string(id))
	}
	return err == nil
}

func (c *chaos) repairUntil(enough func() bool) {
	c.t.Helper()
	lab.Eventually(c.t, func() error {
		for name, fault := range c.faulty {
			if time.Now().After(fault.until) {
				fault.repair()
				c.mu.Lock()
				delete(c.faulty, name)
				c.mu.Unlock()
			}
		}
		if !enough() {
			return fmt.Errorf("%d jobs have yet to be submitted", len(c.dueJobs))
		}
		return nil
	})
}

// leaderAmong goes by the logs, since asking would wait out an election.
func (c *chaos) leaderAmong(hosts []*lab.Host, otherwise *lab.Host) *lab.Host {
	for _, h := range hosts {
		log := c.Read("log/" + h.Name + ".log")
		lastNotLeading := max(strings.LastIndex(log, "no longer leads"), strings.LastIndex(log, "msg=serving"))
		if strings.LastIndex(log, "this node leads") > lastNotLeading {
			return h
		}
	}
	return otherwise
}

// awaitEmptyQueue waits for the queue to empty for as long as it keeps shrinking, and returns what is left.
func (c *chaos) awaitEmptyQueue() (stuck []string) {
	least := -1
	for moved := time.Now(); time.Since(moved) < time.Minute && least != 0; time.Sleep(time.Second) {
		if r := c.Host("n1").Run("squeue -h -o %i/%T/%r/%N"); r.Status == 0 {
			stuck = strings.Fields(r.Stdout)
			if least < 0 || len(stuck) < least {
				least = len(stuck)
				moved = time.Now()
			}
		}
	}
	return stuck
}

func (c *chaos) audit() {
	stuck := c.awaitEmptyQueue()
	ids := map[string]map[string]bool{}
	states := map[string][]string{} // By name; a state for each run.
	for line := range strings.Lines(c.Host("n1").Must("sacct -DXnP -S 2020-01-01 -o JobName,JobID,State")) {
		row := strings.Split(strings.TrimSpace(line), "|")
		if ids[row[0]] == nil {
			ids[row[0]] = map[string]bool{}
		}
		ids[row[0]][row[1]] = true
		states[row[0]] = append(states[row[0]], row[2])
	}
	delete(states, hungJob)
	var lost, twice, wrong []string
	for name, id := range c.acknowledged {
		if !ids[name][id] {
			lost = append(lost, name+": job "+id+" is not on record")
		}
	}
	ends := map[string]int{}
	for name, runs := range states {
		starts := strings.Fields(c.Read("work/jobs/" + name))
		last := runs[len(runs)-1]
		summary := fmt.Sprint(name, ": ", runs, " started as ", starts)
		ends[last]++
		ends["rerun"] += len(runs) - 1
		switch {
		case len(ids[name]) > 1 || ranTwice(name, starts, runs):
			twice = append(twice, summary)
		case last == "COMPLETED" && len(starts) == 0:
			lost = append(lost, summary)
		case last != "COMPLETED" && last != "NODE_FAIL":
			wrong = append(wrong, summary)
		}
	}
	c.t.Logf("%d jobs acknowledged: %d lost, %d run twice, %d stuck, %d ended wrongly; %v", len(c.acknowledged),
		len(lost), len(twice), len(stuck), len(wrong), ends)
	for what, jobs := range map[string][]string{
		"lost":          lost,
		"run twice":     twice,
		"stuck":         stuck,
		"ended wrongly": wrong,
	} {
		if len(jobs) > 0 {
			c.t.Errorf("%s:\n%s", what, strings.Join(jobs[:min(len(jobs), 10)], "\n"))
		}
	}
}

// ranTwice allows a job another start only under a new attempt, alone, and after the last is on record as having failed
// with its node.
func ranTwice(name string, starts, runs []string) bool {
	seen := map[string]bool{}
	for _, start := range starts {
		if seen[start] || start == "overlap" {
			return true
		}
		seen[start] = true
	}
	for _, state := range runs[:len(runs)-1] {
		if state != "NODE_FAIL" {
			return true
		}
	}
	return len(starts) > len(runs) || len(starts) > 1 && strings.HasSuffix(name, "n")
}
