package supervisor

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/launch/contract"
)

func TestWhomASignalReaches(t *testing.T) {
	const usr1 = int(unix.SIGUSR1)
	for _, c := range []struct {
		signal contract.Signal
		want   string // It has a word each for the script, the extern step, step 0 and step 1.
	}{
		{contract.Signal{Number: usr1, Steps: true}, "- - tasks tasks"},
		{contract.Signal{Number: int(unix.SIGSTOP), Steps: true}, "- - all all"},
		{contract.Signal{Number: usr1, Script: true}, "tasks - - -"},
		{contract.Signal{Number: usr1, Script: true, Steps: true}, "all - tasks tasks"},
		{contract.Signal{Number: usr1, Step: new(job.BatchStep)}, "tasks - - -"},
		{contract.Signal{Number: usr1, Step: new(job.ExternStep)}, "- all - -"},
		{contract.Signal{Number: usr1, Step: new(job.StepID(1))}, "- - - tasks"},
	} {
		var words []string
		for _, step := range []job.StepID{job.BatchStep, job.ExternStep, 0, 1} {
			to, wanted := recipientsIn(step, c.signal)
			switch {
			case !wanted:
				words = append(words, "-")
			case to == toEveryProcess:
				words = append(words, "all")
			default:
				words = append(words, "tasks")
			}
		}
		if got := strings.Join(words, " "); got != c.want {
			t.Errorf("%+v reaches %q, want %q", c.signal, got, c.want)
		}
	}
}
