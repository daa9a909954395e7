package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"skerry/integration/lab"
	"skerry/job"
	"skerry/node/api"
)

// forever is a job that runs until it is ended.
const forever = " -o /dev/null --wrap 'exec sleep 1000'"

// fillMemory is a command that fills so many megabytes of memory, and frees them at once.
func fillMemory(megabytes int) string {
	return fmt.Sprintf("dd if=/dev/zero of=/dev/null count=1 bs=%dM status=none", megabytes)
}

// startLongStep starts a job whose step 0 runs until it is cancelled, and which outlasts that.
func startLongStep(h *lab.Host, jobOptions, stepOptions string) (id string) {
	id = h.Submit(jobOptions + " --wrap 'srun " + stepOptions + " sleep 1000; sleep 1000'")
	h.Becomes("squeue -hs -o %i -j "+id+" | grep -v batch", id+".0")
	return id
}

// countingJob is a job that adds a line to its own file, so that a second run shows.
const countingJob = `-o /dev/null --wrap 'echo ran >>ran.$SLURM_JOB_ID'`

// requireRanOnce waits until each job has completed, and checks that it ran once.
func requireRanOnce(h *lab.Host, ids ...string) {
	h.Becomes("sacct -XnP -o State -j "+strings.Join(ids, ",")+" | sort | uniq -c | xargs",
		fmt.Sprint(len(ids), " COMPLETED"))
	h.Prints("grep -cH ran ran."+strings.Join(ids, " ran.")+" | grep -v ':1$' || true", "")
}

// sentinelJobs are a finished job and a held one, which must survive whatever a test does next.
type sentinelJobs struct{ finished, held string }

func submitSentinels(h *lab.Host) sentinelJobs {
	sentinels := sentinelJobs{h.Submit("-J sentinel " + countingJob), h.Submit("-H " + countingJob)}
	requireRanOnce(h, sentinels.finished)
	return sentinels
}

// requireIntact checks that both jobs are still known, and runs the held one. It names h as the node for that, since
// a node that has only just died would still be given work.
func (s sentinelJobs) requireIntact(h *lab.Host) {
	h.Becomes("squeue -h -o %T -j "+s.held, "PENDING")
	h.Must("scontrol update JobId=" + s.held + " NodeList=" + h.Name + "; scontrol release " + s.held)
	requireRanOnce(h, s.finished, s.held)
}

func waitsFor(h *lab.Host, id, reason string) { h.Becomes("squeue -h -t PD -o %r -j "+id, reason) }

// limitTime gives a held job a limit that the commands would round up to a minute, and releases it.
func limitTime(t *testing.T, c *lab.Cluster, id string, limit time.Duration) string {
	t.Helper()
	ref, err := job.ParseRef(id)
	if err == nil {
		daemon := api.Client{Socket: fmt.Sprintf("/proc/%d/root%s", c.PID("n1"), api.DefaultSocket)}
		update := api.JobUpdate{Filter: api.JobFilter{Refs: []job.Ref{ref}}, TimeLimit: &limit}
		_, err = api.Update.Do(t.Context(), daemon, update)
	}
	if err != nil {
		t.Fatal(err)
	}
	c.Host("n1").In(t).Must("scontrol release " + id)
	return id
}
