package integration

import (
	"testing"

	"skerry/integration/lab"
)

func testMail(_ *testing.T, h *lab.Host) {
	quiet := h.Submit("-W -J quiet --mail-type=FAIL,TIME_LIMIT --wrap true")
	id := h.Submit(`-J loud --mail-type=ALL --mail-user=ann@lab.example --wrap 'gate mailed; exit 3'`)
	subjects := func(id string) string { return "sed -n 's/^Subject: .* Job " + id + " //p' mail" }
	h.Becomes(subjects(id), "(loud) began")
	h.Must("scontrol requeue " + id)
	h.Becomes(subjects(id), "(loud) began\n(loud) was requeued\n(loud) began")
	h.Must("touch mailed")
	h.ComesToSay("sed -n '/Job "+id+" (loud) ended: FAILED/,/END OF MAIL/p' mail", "exited with status 3", "MAXRSS")
	h.Says("cat mail", "To: ann@lab.example\n")
	h.Prints(subjects(quiet), "")
}

func testMailAboutAnArray(_ *testing.T, h *lab.Host) {
	whole := h.Submit(`-a 1-3 -J whole --mail-type=BEGIN,END --wrap 'sleep 1000'`)
	h.Reaches(whole, "RUNNING")
	h.Must("scancel " + whole)
	h.Reaches(whole, "CANCELLED")
	// Mail goes in order, so once these have come, all about the first array has.
	h.Submit(`-a 1-3 -J each --mail-type=FAIL,ARRAY_TASKS --wrap 'exit $((SLURM_ARRAY_TASK_ID % 2))'`)
	h.Becomes(`grep -c '^Subject:.*_[13] (each) ended: FAILED' mail`, "2")
	h.Prints(`sed -n 's/^Subject:.*(whole) //p' mail`, "began\nended: 3 CANCELLED")
}

func TestALostNodeIsToldOfThroughSendmail(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	c.Write("bin/sendmail", "#!/bin/sh\n{ echo \"$@\"; cat; } >"+c.Path("work/mail")+"\n")
	n1 := c.Host("n1")
	id := n1.Submit("--no-requeue --mail-type=FAIL -o out --wrap 'touch started; sleep 1000'")
	n1.Must("gate started")
	c.Reboot("n1")
	n1.Reaches(id, "NODE_FAIL")
	sentence := n1.Must("skerry why " + id)
	n1.Says("cat out", sentence, "was lost with node n1")
	n1.ComesToSay("cat mail", "-i -t\nTo: root\n", "ended: NODE_FAIL", sentence)
}
