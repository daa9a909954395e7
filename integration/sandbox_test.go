package integration

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
)

// bareHost has the binary and no daemon.
func bareHost(t *testing.T) *lab.Host {
	c := lab.Start(t, lab.Options{Hosts: []string{"laptop"}, Unstarted: true})
	c.Env = append(c.Env, "TMPDIR=/var/tmp") // The host's own, so whatever is left there is the sandbox's.
	return c.Host("laptop")
}

func requireNothingLeft(t *testing.T, h *lab.Host) {
	t.Helper()
	lab.Eventually(t, func() error {
		if left := h.Processes(); len(left) > 0 {
			return fmt.Errorf("processes remain: %v", left)
		}
		return nil
	})
	h.Prints("find /var/tmp /dev/shm -mindepth 1", "")
}

func TestSandboxRunsACommandAndLeavesNothing(t *testing.T) {
	t.Parallel()
	root := bareHost(t)
	for _, h := range []*lab.Host{root, root.As(4001)} {
		r := h.Run(`skerry sandbox --nodes 3 --cpus 2 -- sh -c '
			sinfo -h -o "%N %c"; srun -N3 sh -c "echo \$SLURMD_NODENAME" | sort | xargs
			sbatch -Q -o /dev/null --wrap "setsid sleep 1000"; skerry status --json >status.$(id -u); exit 7'`)
		if r.Status != 7 || r.Stdout != "n[1-3] 2\nn1 n2 n3" {
			t.Fatal(r)
		}
		if !strings.Contains(r.Stderr, "user namespaces are not allowed") {
			h.Prints(`skerry sandbox --nodes 2 srun -N2 sh -c 'getent hosts $(hostname)' | awk '{print $2}' | sort`,
				"n1\nn2")
		}
		requireNothingLeft(t, root)
	}
	root.Says("cat status.4001", "cannot enforce")
	name := root.Must(`grep -om1 'sandbox-[a-z0-9]*' status.0`)
	root.Prints("find /sys/fs/cgroup -name 'skerry."+name+".*' 2>/dev/null || true", "")
}

func TestAKilledSandboxLeavesNothing(t *testing.T) {
	t.Parallel()
	root := bareHost(t)
	cmd := root.As(4001).Command("skerry", "sandbox", "--", "srun", "-N4", "sh", "-c",
		"touch up.$SLURM_PROCID; exec sleep 1000")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	root.Becomes("ls up.* | wc -l", "4")
	if err := cmd.Process.Signal(syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Wait() // It was killed.
	requireNothingLeft(t, root)
}

func TestDemo(t *testing.T) {
	t.Parallel()
	h := bareHost(t)
	script := absolute(t, "../scripts/demo")
	h.Says("skerry sandbox -- "+script, "task 3 runs on n4", "1: 1000000", "COMPLETED")
	requireNothingLeft(t, h)
}
