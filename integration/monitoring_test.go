package integration

import (
	"strings"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

const (
	scrape = "curl -sSf 127.0.0.1:7681/metrics"
	// problemsThatMatter leaves out what the machine that runs the tests cannot enforce.
	problemsThatMatter = `skerry status --json | jq -c '[.problems[] | select(.kind != "unenforced") | .what]'`
)

func TestTheAlertRulesFireWhenTheyShould(t *testing.T) {
	t.Parallel()
	testneed.Programs(t, "promtool")
	runTool(t, ".", "promtool", "check", "rules", "--lint-fatal", "../packaging/alerts.yml")
	runTool(t, ".", "promtool", "test", "rules", "testdata/alerts_test.yml")
}

func TestAWorkstationAndTheCountersThroughAFailover(t *testing.T) {
	t.Parallel()
	testneed.Programs(t, "curl", "jq", "promtool")
	const tables = `[[nodes]]
		names = "desk"
		workstation = true
		cpus = 2
		[web]
		listen = "127.0.0.1:7681"`
	// The workstation founds the cluster, so it has to give its vote away.
	c := lab.Start(t, lab.Options{Hosts: []string{"desk", "n1", "n2", "n3"}, Tables: tables})
	c.Host("n1").Becomes("skerry status --json | jq -c .voters", `["n1","n2","n3"]`)
	leader := c.AwaitLeader("n1", 3).Leader
	h := c.Host(c.Other("desk", leader))
	c.AwaitIdle() // The new leader has to hear from the other nodes first.

	const cpuCgroup = ` sh -c 'hostname; grep -E "^0::|[:,]cpu[:,]" /proc/self/cgroup | head -1'`
	if ran := h.Must("srun" + cpuCgroup); strings.HasPrefix(ran, "desk") {
		t.Errorf("with other nodes idle, a job ran on %s", ran)
	}
	h.Says("srun -w desk"+cpuCgroup, "desk\n", c.Name)
	h.Reaches(h.Submit("--wrap false"), "FAILED")
	h.Must("scancel " + h.Submit("--hold --array=1-5 --wrap :"))
	const counters = scrape + ` | grep -E '^skerry_(ended_jobs|job_wait_seconds_count)' | grep -v ' 0$'`
	const want = `skerry_ended_jobs_total{partition="main",state="COMPLETED"} 2
skerry_ended_jobs_total{partition="main",state="FAILED"} 1
skerry_ended_jobs_total{partition="main",state="CANCELLED"} 5
skerry_job_wait_seconds_count{partition="main"} 3`
	c.Host("desk").As(4001).Becomes(counters, want)
	h.Must(scrape + " | promtool check metrics")

	c.Crash("desk", leader)
	c.AwaitLeader(h.Name, 1, leader)
	h.Becomes(counters, want)
	h.ComesToSay(scrape, `skerry_problems_by_kind{kind="voter"} 1`, `node="desk",island="",state="off"`)
	c.StartDaemon(leader)
	h.Becomes(problemsThatMatter, "[]")
}
