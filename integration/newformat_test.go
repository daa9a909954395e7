//go:build long

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
	"skerry/node/api"
)

// buildNextFormat builds this tree as a release that has raised the format.
func buildNextFormat(t *testing.T, binary string) {
	source := absolute(t, "../node/schema/format.go")
	dir := t.TempDir()
	declare := func(format int) string { return fmt.Sprintf("const Format = %d\n", format) }
	for name, text := range map[string]string{
		"format.go":    strings.Replace(runTool(t, ".", "cat", source), declare(api.Format), declare(api.Format+1), 1),
		"overlay.json": fmt.Sprintf(`{"Replace": {%q: %q}}`, source, dir+"/format.go"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	runTool(t, ".", "env", "CGO_ENABLED=0", "go", "build", "-trimpath", "-ldflags=-s -w", "-overlay",
		dir+"/overlay.json", "-o", binary, "skerry")
}

func TestANewFormatIsWrittenOnlyOnceEveryNodeReadsIt(t *testing.T) {
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3)})
	n1 := c.Host("n1")
	next := c.Path("next/skerry")
	buildNextFormat(t, next)
	restart := func(name, binary string) {
		c.Signal(name, syscall.SIGTERM)
		c.StartDaemonAs([]string{binary}, name)
	}
	const readBackup = "rm -rf saved blank; " +
		"skerry backup saved >/dev/null && skerry recover --state blank saved 2>&1 || true"
	sentinels := submitSentinels(n1)

	// While n3 is off, the others lead in the old format, so that it can come back.
	c.Signal("n3", syscall.SIGTERM)
	restart("n1", next)
	restart("n2", next)
	// It outlasts the leader's look at the formats.
	requireRanOnce(n1, n1.Submit("-w n2 --wrap 'sleep 3; echo ran >>ran.$SLURM_JOB_ID'"))
	n1.Says(readBackup, "only voter")
	c.StartDaemon("n3")
	requireRanOnce(n1, n1.Submit("-w n3 "+countingJob))

	restart("n3", next)
	n1.ComesToSay(readBackup, "a newer release made the backup")
	requireRanOnce(n1, n1.Submit("-w n3 "+countingJob))
	sentinels.requireIntact(n1)

	restart("n3", "skerry")
	if log := c.AwaitExit("n3"); !strings.Contains(log, "upgrade skerry") {
		t.Errorf("the old release ended with:\n%s", log)
	}
	c.StartDaemonAs([]string{next}, "n3")
	requireRanOnce(n1, n1.Submit("-w n3 "+countingJob))
}
