package integration

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

// This follows the numbered steps of "Changing the secret" in docs/security.md. A voter has fallen into other hands,
// and runs on with the old file throughout.
func TestANewSecretLosesNoJobAndLeavesTheOldOneUseless(t *testing.T) {
	t.Parallel()
	const stolen = "n3"
	own := []string{"n1", "n2", "n4"}
	testneed.Programs(t, "curl", "jq")
	const tables = "[web]\nlisten = '127.0.0.1:7681'\nsign_in = true"
	c := lab.Start(t, lab.Options{Top: "node_timeout = '10s'", Tables: tables})
	c.AwaitLeader("n1", 3)
	h := c.Host("n1")
	ann := h.As(4001)
	const count = "echo ran >>ran.$SLURM_JOB_ID"
	running := []string{
		ann.Submit("-w n1 --wrap '" + count + "; gate go'"),
		ann.Submit("-w n2 --requeue --wrap '" + count + "; gate go'"),
		ann.Submit("-w n2,n4 --wrap '" + count + "; srun gate go; srun true'"),
	}
	ann.Must("(srun -w n4 sh -c 'echo before; gate go; echo after'; echo status $?) >srun.out 2>srun.err &")
	h.Becomes("cat srun.out; squeue -h -t running | wc -l", "before\n4")
	waiting := []string{
		ann.Submit("-x n3 -d afterok:" + running[0] + " " + countingJob),
		ann.Submit("-w n4 --exclusive " + countingJob),
	}
	const makeToken = "scontrol token username=nobody | cut -d= -f2 >token; "
	const useToken = `curl -s -o /dev/null -w '%{http_code}' -H "X-SLURM-USER-TOKEN: $(cat token)" ` +
		"127.0.0.1:7681/slurm/v0.0.41/ping"
	h.Prints(makeToken+useToken, "200")

	// Step 1. Its wait is for n2 to renew its lease. A new job with --requeue starts only on such a renewed one.
	h.Must(`sed -i "s/^node_timeout.*/node_timeout = '1h'/" ../etc/skerry.toml; skerry reload`)
	renewed := ann.Submit("-w n2 --requeue " + countingJob)
	requireRanOnce(h, renewed)
	// Step 2.
	for _, name := range own {
		c.Signal(name, syscall.SIGTERM)
	}
	// Step 3.
	h.Must(`secret=$(head -c 32 /dev/urandom | base64)
		sed -i "s|^secret *=.*|secret = \"$secret\"|" ../etc/skerry.toml`)
	// Step 4.
	for _, name := range own {
		c.StartDaemon(name)
	}
	h.Becomes("sinfo -h -r -o %N", "n[1-2,4]")
	// Step 5 is refused for as long as the leader may have heard from the node.
	h.Becomes("scontrol delete NodeName="+stolen+" && echo deleted", "deleted")
	// Step 6.
	h.Must(`sed -i "s/^node_timeout.*/node_timeout = '10s'/" ../etc/skerry.toml; skerry reload`)

	h.Must("touch go")
	all := slices.Concat(running, waiting, []string{renewed})
	requireRanOnce(h, all...)
	h.Becomes("cat srun.out", "before\nafter\nstatus 0")
	h.Becomes("sacct -aXDnP -o State | sort | uniq -c | xargs", fmt.Sprint(len(all)+1, " COMPLETED"))

	h.Prints(useToken, "401")
	h.Prints(makeToken+useToken, "200")
	c.Host(stolen).ComesToSay("skerry status || true", "cannot be joined", "secret")
	h.Prints("sinfo -h -o %N", "n[1-2,4]")
	h.Becomes("skerry status --json | jq -c .voters", `["n1","n2","n4"]`)
}
