package integration

import (
	"testing"

	"skerry/integration/lab"
)

func TestJobsAndStepsGoWhereTheyShould(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2)})
	n1 := c.Host("n1")
	n1.Must("chmod 777 .")
	ann := n1.As(1001)
	bob := n1.As(1002)

	// Two steps of one node each take both nodes of their job.
	ann.Prints(`sbatch -W -Q -N2 --ntasks-per-node=1 --exclusive -o steps --wrap '
		for i in 1 2; do srun --exclusive -N1 sh -c "hostname; touch step.$i; gate step.1; gate step.2" & done; wait'
		sort steps | xargs`, "n1 n2")

	// Another's job of the same shape does not keep the owner off their own node.
	own := ann.Submit("-w n2 --exclusive=user" + forever)
	ann.Reaches(own, "RUNNING")
	waitsFor(bob, bob.Submit("-w n2 -t 1 "+countingJob), "Resources")
	requireRanOnce(ann, ann.Submit("-w n2 -t 1 "+countingJob))

	// A job on another node is not in the way of one that needs only the node that it names.
	elsewhere := bob.Submit("-w n1 -c 8" + forever)
	bob.Reaches(elsewhere, "RUNNING")
	bob.Says("skerry why "+bob.Submit("-w n2 -n 8 "+countingJob), "in the way: job "+own)
	bob.Prints("skerry why --json $(squeue -h -o %i | sort -n | tail -1) | jq '.blockers | index("+elsewhere+")'",
		"null")

	n1.Must("scancel -u 1001; scancel -u 1002")
	cut := ann.Submit("--deadline=now+4" + forever)
	ann.Reaches(cut, "TIMEOUT")
	ann.Says("skerry why "+cut, "move --deadline")
}

func TestAScriptIsTriedElsewhereWhenItsPathFailsOnANode(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3)})
	n1 := c.Host("n1")
	n1.Must("mkdir -p -m 777 data/there")
	c.Host("n2").Must("mount -t tmpfs none data")
	ann := n1.As(1001)

	array := ann.Submit("--no-requeue -D $PWD/data/there -a 1-60 --wrap 'echo $SLURM_ARRAY_TASK_ID >>ran; sleep 0.2'")
	ann.Becomes("sacct -XnP -o State -j "+array+" | uniq -c | xargs", "60 COMPLETED")
	n1.Prints("sort -n data/there/ran | uniq | wc -l; wc -l <data/there/ran", "60\n60")
	n1.Says("skerry status", "n2: job "+array+" could not use", "data/there", "mounted")
	n1.Prints("test $(sacct -DXnP -o NodeList -j "+array+" | grep -c n2) -le 24 && echo few", "few")
	requireRanOnce(n1, n1.Submit("-w n2 "+countingJob))
	n1.Prints("scontrol update NodeName=n2 State=RESUME; skerry status | grep -c 'could not use' || true", "0")

	// A job whose script has begun is not run again, but the rest of its array keeps off the node.
	wide := ann.Submit("-N2 --exclusive -D $PWD/data/there -a 1-12 --wrap 'srun true'")
	ann.Becomes("squeue -h; test $(sacct -XnP -o State -j "+wide+" | grep -c COMPLETED) -ge 8 && echo most", "most")
	n1.Says("skerry status", "n2: job "+wide+" could not use")
	n1.Must("scontrol update NodeName=n2 State=RESUME")

	// So it does when the script finds no program there. A program that no node has is blamed on none.
	n1.Must("cp /bin/sleep data/there/nap")
	lacking := ann.Submit("--exclusive -o /dev/null -a 1-30 --wrap 'data/there/nap 0.2'")
	ann.Becomes("squeue -h; test $(sacct -XnP -o State -j "+lacking+" | grep -c FAILED) -le 3 && echo few", "few")
	n1.Says("skerry status", "n2: job "+lacking+" could not use a program")
	n1.Must("scontrol update NodeName=n2 State=RESUME")
	mistyped := ann.Submit("-o /dev/null -a 1-30 --wrap no-such-program")
	ann.Becomes("sacct -XnP -o State -j "+mistyped+" | uniq -c | xargs", "30 FAILED")
	n1.Prints("skerry status | grep -c 'could not use' || true", "0")

	// A path that works nowhere fails the job, and no node is blamed.
	for _, options := range []string{"", "-a 1-30"} {
		id := ann.Submit(options + " -D /no/such/place -o /dev/null --wrap true")
		ann.Becomes("sacct -XnP -o State -j "+id+" | uniq", "FAILED")
		ann.Says("skerry why "+id, "/no/such/place")
		n1.Prints("skerry status | grep -c 'could not use' || true", "0")
	}
}

func TestTablesNameANodeInAnyCase(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: []string{"n1", "GPU3"}, Unstarted: true, Tables: `
		[[nodes]]
		names = "gpu3"
		cpus = 0
		[[nodes]]
		names = "gpu4"
		features = "fast"
		[partitions.main]
		nodes = "N1,gpu3"`})
	c.StartDaemons()
	n1 := c.Host("n1")
	n1.Becomes("skerry status --json | jq -c '[.nodes[] | [.name, .cpus.total]] | sort'", `[["GPU3",0],["n1",8]]`)
	n1.Prints("srun hostname", "n1")
	n1.Refuses("srun -N2 true", "2 nodes")
	n1.Says("skerry status", `for "gpu4", matches no node`)
}
