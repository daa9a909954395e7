package integration

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

// siteTables is what the site- cases need beyond the plain cluster. conformance/README.md describes it.
const siteTables = `
[[nodes]]
names = "n1"
features = ["old"]
[[nodes]]
names = "n2"
features = ["old", "fast"]
[[nodes]]
names = "n3"
features = ["new", "fast"]
[[nodes]]
names = "n4"
features = ["new"]
[licenses]
matlab = 4
[partitions.main]
default = true
[partitions.side]
nodes = "n4"
`

// A case needs a cluster to itself and mostly waits, so several clusters take cases from one queue.
func TestConformance(t *testing.T) {
	t.Parallel()
	const clusters = 5
	testneed.Programs(t, "awk", "timeout")
	slow := findCases(t, "slow-") // They wait for a time limit, so they go first.
	site := findCases(t, "site-")
	others := slices.DeleteFunc(findCases(t, ""), func(name string) bool {
		return slices.Contains(slow, name) || slices.Contains(site, name)
	})
	queue := queueOf(append(slow, others...))

	var workers sync.WaitGroup
	defer workers.Wait()
	for range clusters {
		c := lab.Start(t, lab.Options{})
		workers.Go(func() { runCases(t, c, queue) })
	}
	const gpus = `gpus = ["/dev/full", "/dev/zero", "/dev/random", "/dev/urandom"]`
	runCases(t, lab.Start(t, lab.Options{Nodes: gpus, Tables: siteTables}), queueOf(site))
}

func findCases(t *testing.T, prefix string) (names []string) {
	scripts, _ := filepath.Glob("conformance/cases/" + prefix + "*.sh") // The pattern is sound.
	if len(scripts) == 0 {
		t.Fatalf("no case starts with %q", prefix)
	}
	for _, script := range scripts {
		names = append(names, strings.TrimSuffix(filepath.Base(script), ".sh"))
	}
	return names
}

func queueOf(names []string) <-chan string {
	queue := make(chan string, len(names))
	for _, name := range names {
		queue <- name
	}
	close(queue)
	return queue
}

func runCases(t *testing.T, c *lab.Cluster, queue <-chan string) {
	runner := absolute(t, "conformance/run")
	for name := range queue {
		t.Run(name, func(t *testing.T) {
			// The runner has its own time limit, which is longer for slow- cases than the lab's.
			cmd := c.Host("n1").Command("env", "TMPDIR="+c.Path("work"), runner, "="+name)
			output, err := cmd.CombinedOutput()
			if err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}
