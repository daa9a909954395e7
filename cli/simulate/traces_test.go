//go:build long

package simulate

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"skerry/sched"
)

// TestLongLogs replays a generated log, and the three real ones too if $SKERRY_TRACES names their directory.
func TestLongLogs(t *testing.T) {
	t.Run("generated", func(t *testing.T) { checkAgainstReference(t, generate(30_000, 128)) })
	dir := os.Getenv("SKERRY_TRACES")
	if dir == "" {
		t.Log("set SKERRY_TRACES to replay the logs of the Parallel Workloads Archive as well")
		return
	}
	for _, log := range []struct {
		file                    string
		jobs                    int
		easy, slowdown, maxWait float64
	}{
		{"KTH-SP2-1996-2.1-cln.swf.gz", 28_467, 92.6, 51, 110},
		{"CTC-SP2-1996-3.1-cln.swf.gz", 77_199, 49.6, 23.5, 130},
		{"SDSC-SP2-1998-4.2-cln.swf.gz", 53_999, 87.9, 68, 192},
	} {
		t.Run(log.file, func(t *testing.T) {
			tr, err := loadTrace(filepath.Join(dir, log.file))
			if err != nil {
				t.Fatal(err)
			}
			easy := measure(tr, "easy", mustReplay(t, tr, sched.EASY))
			standard := measure(tr, "default", mustReplay(t, tr, ""))
			t.Logf("%+v\n%+v", easy, standard)
			if easy.Jobs != log.jobs || math.Abs(easy.Slowdown/log.easy-1) > 0.03 {
				t.Errorf("EASY should have %d jobs and be within 3%% of the published slowdown, %v",
					log.jobs, log.easy)
			}
			if standard.Slowdown > log.slowdown || standard.MaxWaitHours > log.maxWait {
				t.Errorf("the default should have a slowdown of at most %v and no wait over %v h",
					log.slowdown, log.maxWait)
			}
		})
	}
}
