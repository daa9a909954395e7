package integration

import (
	"syscall"
	"testing"

	"skerry/integration/lab"
)

func TestFilesLeftInDevShmCountAgainstTheNode(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1), CPUs: 4, MemoryMB: 300})
	root := c.Host("n1")
	root.Must("chmod 777 .")
	ann := root.As(4001)
	bob := root.As(4002)
	const status = "skerry status --json | grep /dev/shm || true"

	// A running job's own files are within what it has booked.
	ann.Submit("--mem=20M --wrap 'gate other'")
	stages := ann.Submit(`--mem=150M --wrap 'mkdir -m 700 /dev/shm/private; gate began
		head -c 70M /dev/zero >/dev/shm/private/secret; touch staged; gate go
		head -c 50M /dev/zero >"/dev/shm/a$(printf "\033")b"'`)
	ann.Must("touch began; gate staged")
	bob.Becomes("srun -I --mem=130M echo ran || true", "ran")

	// The job that waits for it must not start in the moment after its end.
	large := bob.Submit("--mem=200M --wrap true")
	ann.Must("touch go; skerry wait " + stages)
	bob.ComesToSay("skerry why "+large, "Files in /dev/shm hold 120M of the 300M of memory on n1")
	bob.ComesToSay("skerry status", "/dev/shm/private (uid 4001, 70M)", `/dev/shm/a\x1bb (uid 4001, 50M)`)
	bob.Prints("skerry status --json | grep -c secret || true", "0")

	// They still count after a restart, and jobs for the whole node get the rest.
	ann.Must("touch other")
	c.Signal("n1", syscall.SIGTERM)
	c.StartDaemon("n1")
	bob.Prints("srun --mem=0 printenv SLURM_MEM_PER_NODE; srun --exclusive true; srun -c4 true", "180")
	bob.Prints("squeue -h -o %T -j "+large, "PENDING")

	ann.Must("rm -r /dev/shm/private")
	bob.Must("skerry wait " + large)
	bob.Becomes(status, "")
	ann.Prints("ls /dev/shm | wc -l", "1")
}
