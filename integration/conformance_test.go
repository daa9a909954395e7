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

// A case needs a cluster to itself and mostly waits, so several clusters take cases from one queue.
func TestConformance(t *testing.T) {
	t.Parallel()
	const clusters = 5
	testneed.Programs(t, "awk", "timeout")
	runner := absolute(t, "conformance/run")
	scripts, _ := filepath.Glob("conformance/cases/*.sh") // The pattern is sound.
	if len(scripts) == 0 {
		t.Fatal("there are no cases")
	}
	slow, _ := filepath.Glob("conformance/cases/slow-*.sh") // They wait for a time limit, so they go first.
	scripts = slices.DeleteFunc(scripts, func(script string) bool { return slices.Contains(slow, script) })
	queue := make(chan string, len(slow)+len(scripts))
	for _, script := range append(slow, scripts...) {
		queue <- strings.TrimSuffix(filepath.Base(script), ".sh")
	}
	close(queue)

	var workers sync.WaitGroup
	defer workers.Wait()
	for range clusters {
		c := lab.Start(t, lab.Options{})
		workers.Go(func() {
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
		})
	}
}
