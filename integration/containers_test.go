package integration

import (
	"os"
	"syscall"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

// standInApptainer makes real namespaces, and mounts a directory on /mnt where Apptainer would make it the root.
const standInApptainer = `#!/bin/bash
while [[ $2 != */skerry-container ]]; do shift; done
[[ -d $1 ]] || { echo "FATAL: $1: manifest unknown" >&2; exit 255; }
exec unshare -cm --keep-caps sh -ec 'mount --bind "$0" /mnt
	[ -e "$1" ] || { helper=/mnt$1; shift; set "$helper" "$@"; }
	exec setpriv --inh-caps=-all --ambient-caps=-all "$@"' "$@"
`

// startWithOwnPrograms starts daemons that look for programs in /var/tmp/bin, which each host has to itself.
// The machine's own Apptainer, if it has one, is not on their PATH.
func startWithOwnPrograms(c *lab.Cluster, names ...string) {
	for _, name := range names {
		c.Host(name).Must("mkdir -p /var/tmp/bin")
		c.StartDaemonAs([]string{"env", "PATH=/var/tmp/bin", c.Path("bin/skerry")}, name)
	}
}

func TestAJobWithAnImageRunsOnlyInItAndOnlyWhereItCan(t *testing.T) {
	t.Parallel()
	testneed.Programs(t, "unshare", "setpriv")
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2), Unstarted: true})
	c.Write("work/stand-in", standInApptainer)
	c.Host("n1").Must("mkdir image; echo inside >image/inside")
	c.Host("n1").Must("mkdir /var/tmp/bin; install /bin/false /var/tmp/bin/apptainer")
	startWithOwnPrograms(c, "n1", "n2")
	c.AwaitIdle()
	h := c.Host("n1").As(nobody)
	const inImage = " --container-image=./image "
	h.ComesToSay("skerry status", "cannot start a container without root")
	h.Refuses("sbatch"+inImage+"--wrap true", "install Apptainer")

	c.Host("n2").Must("install stand-in /var/tmp/bin/apptainer")
	h.Becomes("sinfo -hN -o '%N %f'", "n1 (null)\nn2 apptainer")
	h.Prints("sbatch -QW -o out"+inImage+"--wrap 'cat /mnt/inside; srun cat /mnt/inside; hostname'; cat out",
		"inside\ninside\nn2")
	h.Refuses("sbatch -N2"+inImage+"--wrap true", "under --container-image")
	h.Refuses("salloc -N2 srun"+inImage+"true", "does not work on n1", "--constraint=apptainer")

	bad := h.Submit("--container-image=me:hunter2@localhost#secret --wrap 'touch ran'")
	h.Reaches(bad, "FAILED")
	h.Says("skerry why "+bad, "docker://localhost/secret: manifest unknown")
	h.Says("skerry show --json "+bad, `"docker://localhost/secret"`)
	const everything = "{ skerry why $0; skerry show --json $0; sacct -o all -P -j $0; scontrol show job $0; } 2>&1"
	c.Host("n2").As(4001).Prints("sh -c '"+everything+"' "+bad+" | grep -c 'secret\\|hunter2' || true", "0")
	h.Prints("sinfo -h -o %T; [ ! -e ran ]", "idle")

	// A job that waits keeps its image across an election, and waits on while no node can run it.
	held := h.Submit("-H -o held" + inImage + "--wrap 'cat /mnt/inside'")
	c.Host("n2").Must("rm /var/tmp/bin/apptainer")
	leader := c.AwaitLeader("n1", 1).Leader
	c.Signal(leader, syscall.SIGTERM)
	startWithOwnPrograms(c, leader)
	h.Becomes("sinfo -h -o %f", "(null)")
	h.Must("scontrol release " + held)
	h.ComesToSay("skerry why "+held, "install Apptainer")
	c.Host("n2").Must("install stand-in /var/tmp/bin/apptainer")
	h.Reaches(held, "COMPLETED")
	if text, err := os.ReadFile(c.Path("work/held")); string(text) != "inside\n" {
		t.Errorf("the job printed %q (%v)", text, err)
	}
}
