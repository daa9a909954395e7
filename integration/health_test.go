package integration

import (
	"fmt"
	"testing"

	"skerry/integration/lab"
)

func TestASickNodeDoesNotEatTheQueue(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), Unstarted: true})
	const plugIn = "mknod /var/tmp/gpu1 c 1 5"
	n3 := c.Host("n3")
	n3.Must("cd /var/tmp; mkdir data scratch; mount -t tmpfs tmpfs data; mknod gpu0 c 1 7; " + plugIn)
	c.Configure(lab.Options{Tables: fmt.Sprintf(`
[[nodes]]
names = "n3"
gpus = ["/var/tmp/gpu0", "/var/tmp/gpu1"]
mounts = ["/var/tmp/data"]
scratch = "/var/tmp/scratch"
health_command = "! cat %s 2>/dev/null"
health_interval = "1s"`, c.Path("work/complaint"))})
	c.StartDaemons()
	c.AwaitIdle()

	for _, fault := range []struct{ cause, cure, reason string }{
		{"echo too hot >complaint", "rm complaint", "too hot"},
		{"umount /var/tmp/data", "mount -t tmpfs tmpfs /var/tmp/data", "/var/tmp/data is not mounted"},
		{"rm /var/tmp/gpu1", plugIn, "GPU 1, /var/tmp/gpu1, is missing"},
	} {
		n3.Must(fault.cause)
		n3.Becomes("sinfo -h -n n3 -o %T", "drained")
		id := n3.Submit("-w n3 --wrap true")
		n3.Says("skerry why "+id, fault.reason)
		n3.Says("skerry status", fault.reason, "returns by itself")
		n3.Says("skerry check || true", "it takes no jobs", fault.reason)
		n3.Must(fault.cure)
		n3.Reaches(id, "COMPLETED")
	}

	t.Log("launches that keep failing drain the node, and their jobs run elsewhere")
	n3.Must("mount -t tmpfs -o ro tmpfs /var/tmp/scratch")
	blocker := n3.Submit("--exclusive -w 'n[1-2]'" + forever)
	n3.Reaches(blocker, "RUNNING")
	sweep := n3.Submit("--array=1-20 --wrap true")
	n3.Becomes("sinfo -h -n n3 -o %T", "drained")
	n3.Says("skerry status", "n3: drained", "read-only file system", "State=RESUME")
	n3.Must("scancel " + blocker)
	n3.Reaches(sweep, "COMPLETED")
	n3.Must("umount /var/tmp/scratch; scontrol update NodeName=n3 State=RESUME")

	t.Log("one GPU is taken out alone, and that and a drain outlast a reboot and a new leader")
	n3.Must("scontrol update NodeName=n3 GPU=0 State=DRAIN Reason=ecc; " +
		"scontrol update NodeName=n2 State=DRAIN Reason=fan")
	c.Crash("n2")
	c.StartDaemon("n2")
	changeLeader(c)
	n3.Becomes("sinfo -h -n n2 -o '%T %E'", "drained fan")
	n3.Prints("srun --gres=gpu:1 printenv SLURM_STEP_GPUS", "1")
	both := n3.Submit("--gres=gpu:2 --wrap true")
	n3.Says("skerry why "+both, "out of service")
	n3.Says("skerry status", "GPU 0 is out of service, drained by root: ecc", "drained by root: fan")
	n3.Must("scontrol update NodeName=n3 GPU=0 State=RESUME")
	n3.Reaches(both, "COMPLETED")
}

func TestAFailingHookDrainsItsNode(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1), Unstarted: true})
	for _, hook := range []string{"prolog", "epilog"} {
		c.Write("bin/"+hook, fmt.Sprintf("#!/bin/sh\ncd %s\necho %s $SLURM_JOB_ID $(id -u) >>hooks\n"+
			"if rm %[2]s.fails; then echo the disk is full; exit 4; fi\n", c.Path("work"), hook))
	}
	c.Configure(lab.Options{Nodes: fmt.Sprintf("prolog = %q\nepilog = %q", c.Path("bin/prolog"), c.Path("bin/epilog"))})
	c.StartDaemon("n1")
	n1 := c.Host("n1")
	ann := c.Host("n1").As(4001)
	ann.Must("touch epilog.fails; sbatch -W --wrap true")
	n1.Prints("cat hooks", "prolog 1 0\nepilog 1 0")
	n1.ComesToSay("sinfo -h -o '%T %E'", "drained", "epilog", "exited with 4: the disk is full")

	n1.Must("touch prolog.fails; scontrol update nodename=n1 state=resume")
	id := ann.Submit("--wrap 'echo ran >>ran'")
	n1.ComesToSay("skerry status", "prolog exited with 4: the disk is full")
	ann.ComesToSay("skerry why "+id, "could not start because of a fault on node n1", "the disk is full", "is waiting")
	n1.Must("scontrol update nodename=n1 state=resume")
	ann.Reaches(id, "COMPLETED")
	ann.Prints("cat ran", "ran")
}
