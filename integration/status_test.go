package integration

import (
	"syscall"
	"testing"

	"skerry/integration/lab"
)

func TestStatusOnATerminal(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	n1 := c.Host("n1").As(nobody)
	s := openScreen(t, n1)

	// script gives the command a terminal, and its output to grep.
	const coloured = ` script -qec 'skerry status' /dev/null | grep -q $'\e\[[0-9;]*m'; echo status=$?` + "\n"
	s.typeAndExpect(coloured, "status=0")
	s.typeAndExpect("NO_COLOR=1"+coloured, "status=1")
	n1.Prints(`skerry status | grep -c "$(printf '\033')" || true`, "0")

	const redraw = "\x1b[H\x1b[J"
	s.typeAndExpect("skerry status --watch\n", redraw, "leader n1")
	n1.Submit("--hold --wrap true")
	s.typeAndExpect("", redraw, "nobody")
	c.Signal("n1", syscall.SIGTERM)
	c.StartDaemon("n1")
	n1.Must("scancel --me")
	c.Host("n1").Must("scontrol update NodeName=n1 State=DRAIN Reason=dusting")
	s.typeAndExpect("", "dusting")
}
