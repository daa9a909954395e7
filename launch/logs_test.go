package launch

import (
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"testing"

	"skerry/job"
	"skerry/launch/contract"
)

// supervisorLog waits for the supervisor to exit, and returns all that it has written.
func (n *node) supervisorLog() string {
	must(n.t, n.Close())
	var text strings.Builder
	for _, path := range LogFiles(n.config.Dir) {
		data, err := os.ReadFile(path)
		must(n.t, err)
		text.Write(data)
	}
	return text.String()
}

func TestTheLogHasTheStartAndEndOfEachRunAndNoSecrets(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	failed := n.job()
	p := program("#!/bin/sh\nexit 3 # secret", "secret")
	p.Env = p.Env.With("KEY", "secret")
	n.startProgram(failed, contract.RunControl{}, p)
	n.end(failed)
	cancelled := n.job()
	cancelled.Attempt = 2
	n.SetControl(n.allocate(cancelled).Run(), cancel())
	n.end(cancelled)

	log := n.supervisorLog()
	user := fmt.Sprintf("uid=%d user=tester", n.user.UID)
	for _, want := range []string{
		`INFO msg="a run started" job=1 attempt=0 ` + user + `\n`,
		`INFO msg="a run ended" job=1 attempt=0 ` + user + ` exit=3 elapsed=\S+s\n`,
		`INFO msg="a run ended" job=2 attempt=2 ` + user + ` cause=` + string(job.ByCancel) + ` elapsed=\S+s\n`,
	} {
		if !regexp.MustCompile(want).MatchString(log) {
			t.Errorf("no line matches %s:\n%s", want, log)
		}
	}
	equal(t, "whether the log has a secret", strings.Contains(log, "secret"), false)
}

func TestASupervisorLogsAtTheLevelOfItsClient(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	must(t, n.Close())
	n.config.LogLevel = slog.LevelWarn
	n.open()
	n.run(n.job(), "true")
	equal(t, "whether the log has lines at info", strings.Contains(n.supervisorLog(), "INFO"), false)
}
