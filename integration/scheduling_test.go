package integration

import (
	"testing"

	"skerry/integration/lab"
)

// cancelAllJobs ends every job, so that the next subtest starts from an empty cluster.
func cancelAllJobs(t *testing.T, c *lab.Cluster) *lab.Host {
	root := c.Hosts()[0].In(t)
	t.Cleanup(func() {
		root.Must("squeue -h -o %F | sort -u | xargs -r scancel")
		root.Becomes("squeue -h | wc -l", "0")
	})
	return root
}

func TestScheduling(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{CPUs: 4, Tables: `
[[nodes]]
names = "n4"
cpus = 8
features = ["big"]
[islands]
east = "n1"
west = "n[2-4]"
[partitions.main]
default = true
[partitions.staff]
groups = ["4100"]
max_nodes = 1
[limits.users.4003]
running_jobs = 1`})

	t.Run("every island is tried, and none is spanned unasked", func(t *testing.T) {
		h := cancelAllJobs(t, c)
		h.Prints("srun -N2 hostname | sort | xargs", "n2 n3")
		h.Prints("srun -C big hostname", "n4")
		h.Refuses("sbatch -N4 --wrap true", "4 nodes", "island west", "--span-islands")
		h.Prints("srun -N4 --span-islands hostname | wc -l", "4")
	})

	t.Run("backfill does not delay the first job, which says why it waits", func(t *testing.T) {
		h := cancelAllJobs(t, c)
		blocker := h.Submit("--exclusive -w n2 -t 60" + forever)
		h.Reaches(blocker, "RUNNING")
		wide := h.Submit("--exclusive -N3 -t 10 --wrap true")
		long := h.Submit("-w n3 -t 120" + forever)
		h.Reaches(h.Submit("-w n3 -t 30"+forever), "RUNNING")
		waitsFor(h, wide, "Resources")
		waitsFor(h, long, "Resources")
		h.Says("skerry why "+wide, "3 whole nodes", "Island east", "Island west", "in the way: job", blocker,
			"It should start at", "--nodes=")
		h.Says("skerry why "+long, "in the way: jobs "+wide, "--time=")
		end := h.Must("squeue -h -o %e -j " + blocker)
		h.Prints("squeue -h --start -o %S -j "+wide, end)
		h.Says("sbatch --test-only --exclusive -w n2 -t 5 --wrap true 2>&1", "to start at", "n2")
	})

	t.Run("a colleague does not wait behind a sweep", func(t *testing.T) {
		h := cancelAllJobs(t, c)
		ann := h.As(4001)
		bob := h.As(4002)
		sweep := ann.Submit("-w n1 --array=1-10000" + forever)
		h.Becomes("squeue -h -t R | wc -l", "4")
		one := bob.Submit("-w n1" + forever)
		h.Prints("sprio -h -S -y -o %i | head -1", one)
		h.Says("sshare -a", "4001", "4002")
		ann.Must("scancel " + sweep + "_1")
		h.Reaches(one, "RUNNING")
	})

	t.Run("partitions and limits", func(t *testing.T) {
		h := cancelAllJobs(t, c)
		h.As(4001).Refuses("sbatch -p staff --wrap true", "staff", "4100")
		h.As(4001, 4100).Refuses("sbatch -p staff -N2 --wrap true", "2 nodes", "allows 1")
		h.As(4001, 4100).Must("srun -p staff true")
		cat := h.As(4003)
		first := cat.Submit(forever)
		second := cat.Submit("--wrap true")
		waitsFor(h, second, "QOSMaxJobsPerUserLimit")
		cat.Says("skerry why "+second, "1 running job at once", "once job "+first+" has ended")
		cat.Must("scancel " + first)
		h.Reaches(second, "COMPLETED")
	})

	t.Run("a drained node still counts, so its job waits", func(t *testing.T) {
		h := cancelAllJobs(t, c)
		h.Must("scontrol update NodeName=n4 State=DRAIN Reason=fan")
		id := h.Submit("-c 8 --wrap true")
		h.Says("skerry why "+id, "n4", "fan")
		h.Must("scontrol update NodeName=n4 State=RESUME")
		h.Reaches(id, "COMPLETED")
	})
}
