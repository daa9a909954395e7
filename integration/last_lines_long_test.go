//go:build long

package integration

import (
	"testing"

	"skerry/integration/lab"
)

func TestLastLinesWhenAFileSystemOrANodeDoesNotAnswer(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3)})
	leader := c.AwaitLeader("n1", 3).Leader
	root := c.Host(leader)
	other := c.Host(c.Other(leader))
	root.Must("chmod 777 .")
	ann := root.As(4001)
	fail := func(output string) string {
		id := ann.Submit("-w " + other.Name + " -o " + output + " --wrap 'echo last words; exit 1'")
		ann.Reaches(id, "FAILED")
		return id
	}
	local := fail("/var/tmp/local")
	shared := fail("shared")

	other.MountHung("/var/tmp/hung")
	other.As(4001).Must("rm /var/tmp/local; ln -s /var/tmp/hung/a /var/tmp/local")
	ann.Says("skerry why "+local, "exited with status 1", "cannot be read", "is its file system hung?")

	c.Crash(other.Name)
	ann.Says("skerry why "+shared, "on "+leader+", ends with:\n  last words")
}
