package protocol

import (
	"strings"
	"testing"

	"skerry/job"
)

func TestARepeatedLongScriptIsSentOnce(t *testing.T) {
	first := strings.Repeat("a", longScript)
	second := strings.Repeat("b", longScript)
	var sender, receiver LastScript
	for i, c := range []struct {
		script string
		isSent bool
	}{{first, true}, {first, false}, {"short", true}, {"short", true}, {first, false}, {second, true}, {first, true}} {
		program := &job.Program{Script: c.script}
		command := Command{Verb: StartStep, Program: program}
		sender.Omit(&command)
		if isSent := command.Program.Script != ""; isSent != c.isSent || program.Script != c.script {
			t.Fatalf("command %d: sent is %t, and the sender is left with %d bytes", i, isSent, len(program.Script))
		}
		receiver.restore(&command)
		if command.Program.Script != c.script || command.SameScript {
			t.Fatalf("command %d arrived with %.10q", i, command.Program.Script)
		}
	}
}
