package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"skerry/integration/lab"
)

func TestLimits(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2), CPUs: 16, Top: `kill_wait = "1s"`, Nodes: "max_processes = 200"})
	root := c.Host("n1")
	subtests(t, root, map[string]func(*testing.T, *lab.Host){
		"time warns, terms and kills": func(t *testing.T, h *lab.Host) {
			id := h.Submit(`-H --signal=B:USR1@1 -o time.out -e /dev/null --wrap 'trap "echo warned" USR1; ` +
				`trap "echo termed" TERM; while :; do sleep 0.05; done'`)
			h.Reaches(limitTime(t, c, id, 3*time.Second), "TIMEOUT")
			h.Prints("cat time.out; sacct -nP -o ExitCode -j "+id+".batch", "warned\ntermed\n0:9")
			h.Says("skerry show "+id, "Next time   --time=1:00")
		},
		"CPU time counts every node, and daemonised children": func(t *testing.T, h *lab.Host) {
			id := h.Submit(`-N2 --cpu-time=0:01 --wrap 'srun sh -c "setsid -f sh -c \"while :; do :; done\"; ` +
				`sleep 1000"'`)
			h.Reaches(id, "TIMEOUT")
			if r := reportOf(t, h, id); r.Cause.Kind != "cpu_time" || r.Usage.UserCPU+r.Usage.SystemCPU < 1 {
				t.Errorf("it ended by %+v, having used %+v", r.Cause, r.Usage)
			}
		},
		"suspension freezes": func(t *testing.T, h *lab.Host) {
			id := h.Submit(`--wrap 'touch freezable; gate thawed'`)
			h.Must("gate freezable")
			root.In(t).Must("scontrol suspend " + id)
			lab.Eventually(t, func() error {
				for _, dir := range c.Cgroups() {
					v1, _ := os.ReadFile(dir + "/freezer.state") // Each version has one of the two.
					v2, _ := os.ReadFile(dir + "/cgroup.events")
					isFrozen := string(v1) == "FROZEN\n" || strings.Contains(string(v2), "frozen 1")
					if filepath.Base(dir) == "job_"+id && isFrozen {
						return nil
					}
				}
				return fmt.Errorf("job %s is not frozen", id)
			})
			h.Says("touch thawed; skerry why "+id, "suspended")
			root.In(t).Must("scontrol resume " + id)
			h.Reaches(id, "COMPLETED")
		},
		"processes are counted": func(_ *testing.T, h *lab.Host) {
			h.Run(`mkfifo never; sbatch -W -o /dev/null <<<'#!/bin/dash
				i=0; while [ $i -lt 300 ]; do read -r _ <never & i=$((i + 1)); echo $i >forks; done'`)
			h.Prints("cat forks", "199")
		},
		"each node has a scratch directory": func(_ *testing.T, h *lab.Host) {
			h.Must(`sbatch -W -N2 -o scratch.out --wrap 'srun sh -c "touch \$SLURM_TMPDIR/f; ` +
				`stat -c \"%a %n\" \$SLURM_TMPDIR"'`)
			h.Prints(`sort -u scratch.out | while read -r mode dir; do test ! -e "$dir" && echo $mode; done`,
				"700\n700")
		},
		"ulimits and umask follow the job, and locked memory is the node's": func(t *testing.T, h *lab.Host) {
			const show = "echo $(umask) $(ulimit -n) $(ulimit -s) $(ulimit -l)"
			want := "0027 123 4000 " + root.In(t).Must("ulimit -l unlimited 2>/dev/null || true; ulimit -Hl")
			h.Prints(fmt.Sprintf(`umask 027; ulimit -S -n 123 -s 4000 -l 32; sbatch -QW -o ulimit.out --wrap '%s; `+
				`srun sh -c "%s"'; cat ulimit.out`,
				show, strings.ReplaceAll(show, "$", `\$`)), want+"\n"+want)
		},
	})
}

func TestWithoutRootStatusSaysWhatIsNotEnforced(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1), Unstarted: true})
	c.Env = []string{"SKERRY_SOCKET=" + c.Path("work/socket")}
	ann := c.Host("n1").As(4001)
	ann.Must("setsid -f skerry serve --state state >daemon.log 2>&1")
	ann.ComesToSay("skerry status", "memory is checked only once a second", "run the daemon as root")
	ann.Says("skerry status --json", `"cpuset"`, `"devices"`, `"pids"`)
	id := ann.Submit(`--mem=30M --wrap 'exec dd if=/dev/zero of=/dev/null bs=60M'`)
	ann.Reaches(id, "OUT_OF_MEMORY")
	ann.Says("skerry why "+id, "dd was killed", "limit of 30M")
}
