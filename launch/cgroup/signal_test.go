package cgroup

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"
)

// Each round's shell would exit with 0 if its child were signalled first and died quickly enough.
func TestAShellGetsItsSignalBeforeItsChildren(t *testing.T) {
	eachLayout(t, func(t *testing.T, tree *Tree) {
		for round := range 20 {
			step := createStep(t, tree, fmt.Sprint("job", round), Limits{}, Limits{})
			shell, _ := start(t, step, "sleep 1000 & child=$!; trap 'exit 7' TERM; "+
				"for i in 1 2 3 4 5 6 7 8; do sleep 1000 & done; wait $child; exit 0")
			eventually(t, "the shell has its children", func() bool { return len(step.Processes()) == 10 })
			step.Signal(unix.SIGTERM)
			if status, _ := shell.Wait(); status.ExitStatus() != 7 {
				t.Fatalf("in round %d the shell ended with %v, and not by its trap", round, status)
			}
		}
	})
}
