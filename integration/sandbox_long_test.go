//go:build long

package integration

import (
	"syscall"
	"testing"
)

func TestACrashGivesWhatANodeThatFallsSilentGives(t *testing.T) {
	t.Parallel()
	c, h := startSandbox(t, "--nodes 4", quickEndings)
	e := ending{mails: 2, files: "out", phrases: []string{"down* Not responding", "|NODE_FAIL|", "NODE FAILURE"}}
	afterLoss := func(id string) string {
		whileDown := h.Must("sinfo -h -n n4 -p main -o '%T %E'") + "\n" + e.testimony(h, id)
		h.Must("skerry sandbox boot n4")
		h.Becomes("sinfo -h -n n4 -p main -o %T", "idle")
		return whileDown + "\n" + e.testimony(h, id)
	}
	id := startWitness(t, c, h, "-w n4")
	h.Must("skerry sandbox crash n4")
	onRequest := afterLoss(id)

	id = startWitness(t, c, h, "-w n4")
	signalProcesses(t, h, syscall.SIGKILL, "serve", "n4")
	signalProcesses(t, h, syscall.SIGKILL, "skerry-supervisor", "n4")
	h.Reaches(id, "NODE_FAIL")
	e.compare(t, onRequest, afterLoss(id))
}
