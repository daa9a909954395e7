//go:build long

package integration

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

// prometheusConfig is that of docs/monitoring.md, at a quicker pace but with the usual timeout.
const prometheusConfig = `
global: {scrape_interval: 10s, evaluation_interval: 1s}
rule_files: [alerts.yml]
scrape_configs:
  - job_name: skerry
    static_configs:
      - targets: ["n1:7681", "n2:7681", "n3:7681"]
`

// startPrometheus runs it on a host, with the shipped rules but without their waits. The teardown ends it.
func startPrometheus(t *testing.T, c *lab.Cluster, h *lab.Host) {
	rules := runTool(t, ".", "cat", "../packaging/alerts.yml")
	c.Write("work/alerts.yml", regexp.MustCompile(`(?m)^ +for: .*\n`).ReplaceAllString(rules, ""))
	c.Write("work/prometheus.yml", prometheusConfig)
	h.Must("setsid -f prometheus --config.file=prometheus.yml --storage.tsdb.path=prometheus " +
		"--web.listen-address=127.0.0.1:9090 >prometheus.log 2>&1")
}

// promQuery returns a script that prints the result of a query, as a jq filter picks from each series.
func promQuery(query, filter string) string {
	const format = "curl -sSf 127.0.0.1:9090/api/v1/query --data-urlencode 'query=%s' | " +
		"jq -r '[.data.result[] | %s] | unique | join(\" \")'"
	return fmt.Sprintf(format, query, filter)
}

func TestPrometheusAndTheAdminsWebhookFollowAFailover(t *testing.T) {
	t.Parallel()
	testneed.Programs(t, "curl", "jq", "prometheus")
	const tables = "[web]\nlisten = ':7681'\n[notify]\nadmin_webhook = '" + secureHooks + "hush-flaky'"
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), Tables: tables, Unstarted: true})
	service := startChat(t, c)
	c.StartDaemons()
	c.AwaitIdle()
	leader := c.AwaitLeader("n1", 3).Leader
	h := c.Host(c.Other(leader))
	third := c.Other(leader, h.Name)
	startPrometheus(t, c, h)
	h.Becomes(promQuery("sum(up)", ".value[1]"), "3")

	h.Must("srun true; scontrol update NodeName=" + third + " State=DRAIN Reason='bad <!channel> fan'")
	completed := `skerry_ended_jobs_total{partition="main",state="COMPLETED"}`
	h.Becomes(promQuery("sum("+completed+")", ".value[1]"), "3")
	// A notice waits in the outbox, since the server fails until the leader has changed.
	h.As(4001).ComesToSay("skerry status", "cannot post to admin_webhook, as the server answers 503")
	c.Crash(leader)
	service.mend()
	service.gets(t, "hush-flaky", third+": drained by root: bad")

	h.Must("srun true")
	h.Becomes(promQuery("sum("+completed+")", ".value[1]"), "4")
	h.Prints(promQuery("sum(resets(skerry_ended_jobs_total[1h]))", ".value[1]"), "0")
	firing := promQuery("ALERTS", ".metric.alertname")
	h.Becomes(firing, "SkerryCannotLoseAVoter SkerryHasProblems SkerryNodeIsDown")

	// By the time that the new leader has told of the old one, it would have told of the earlier problems again.
	posts := service.gets(t, "hush-flaky", leader+": not responding")
	sorted := slices.Sorted(strings.SplitSeq(posts, "["+c.Name+"]"))
	if len(slices.Compact(sorted)) < len(sorted) || strings.Contains(posts, "<!channel>") {
		t.Errorf("the posts are:\n%s", posts)
	}
	const everything = "{ skerry config; skerry status; skerry events; scontrol show config; " + scrape + "; } 2>&1"
	for _, shown := range []string{h.As(4001).Must(everything), h.Must(everything + "; cat ../log/n?.log")} {
		if strings.Contains(shown, "hush") {
			t.Errorf("the URL shows in:\n%s", shown)
		}
	}

	c.Crash(third)
	h.ComesToSay(firing, "SkerryHasNoLeader")
}
