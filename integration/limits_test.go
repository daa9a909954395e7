package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"skerry/integration/lab"
	"skerry/job"
	"skerry/job/testneed"
	"skerry/node/api"
	"skerry/topology"
)

// limitTime gives a held job a limit that the commands would round up to a minute, and releases it.
func limitTime(t *testing.T, c *lab.Cluster, id string, limit time.Duration) string {
	t.Helper()
	ref, err := job.ParseRef(id)
	if err == nil {
		daemon := api.Client{Socket: fmt.Sprintf("/proc/%d/root%s", c.PID("n1"), api.DefaultSocket)}
		_, err = api.Update.Do(t.Context(), daemon, api.JobUpdate{Filter: api.JobFilter{Refs: []job.Ref{ref}}, TimeLimit: &limit})
	}
	if err != nil {
		t.Fatal(err)
	}
	c.Host("n1").In(t).Must("scontrol release " + id)
	return id
}

func TestLimits(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2), CPUs: 16, Top: `kill_wait = "1s"`, Nodes: "max_processes = 200"})
	root := c.Host("n1")
	subtests(t, root, map[string]func(*testing.T, *lab.Host){
		"time warns, terms and kills": func(t *testing.T, h *lab.Host) {
			id := h.Submit(`-H --signal=B:USR1@1 -o time.out -e /dev/null --wrap 'trap "echo warned" USR1; trap "echo termed" TERM; while :; do sleep 0.05; done'`)
			h.Reaches(limitTime(t, c, id, 3*time.Second), "TIMEOUT")
			h.Prints("cat time.out; sacct -nP -o ExitCode -j "+id+".batch", "warned\ntermed\n0:9")
			h.Says("skerry show "+id, "Next time   --time=1:00")
		},
		"CPU time counts every node, and daemonised children": func(t *testing.T, h *lab.Host) {
			id := h.Submit(`-N2 --cpu-time=0:01 --wrap 'srun sh -c "setsid -f sh -c \"while :; do :; done\"; sleep 1000"'`)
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
					if filepath.Base(dir) == "job_"+id && (string(v1) == "FROZEN\n" || strings.Contains(string(v2), "frozen 1")) {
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
			h.Must(`sbatch -W -N2 -o scratch.out --wrap 'srun sh -c "touch \$SLURM_TMPDIR/f; stat -c \"%a %n\" \$SLURM_TMPDIR"'`)
			h.Prints(`sort -u scratch.out | while read -r mode dir; do test ! -e "$dir" && echo $mode; done`, "700\n700")
		},
		"ulimits and umask follow the job, and locked memory is the node's": func(t *testing.T, h *lab.Host) {
			const show = "echo $(umask) $(ulimit -n) $(ulimit -s) $(ulimit -l)"
			want := "0027 123 4000 " + root.In(t).Must("ulimit -l unlimited 2>/dev/null || true; ulimit -Hl")
			h.Prints(fmt.Sprintf(`umask 027; ulimit -S -n 123 -s 4000 -l 32; sbatch -QW -o ulimit.out --wrap '%s; srun sh -c "%s"'; cat ulimit.out`,
				show, strings.ReplaceAll(show, "$", `\$`)), want+"\n"+want)
		},
	})
}

// The devices are dummies: no driver has their major number, so one that the filter allows opens with ENXIO.
func TestAJobSeesOnlyItsOwnGPUs(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1), Unstarted: true, Nodes: `gpus = ["v100:/run/gpu0", "a100:/run/gpu1", "a100:/run/gpu2"]`})
	c.Host("n1").Must("for i in 0 1 2; do mknod -m 666 /run/gpu$i c 60 $i; done")
	c.Write("bin/look", `#!/bin/sh
echo "opens=$(for i in 0 1 2; do cat /run/gpu$i 2>&1 | grep -q 'No such device' && printf $i; done)" \
	"cuda=$CUDA_VISIBLE_DEVICES job=$SLURM_JOB_GPUS count=$SLURM_GPUS_ON_NODE"
`)
	c.StartDaemon("n1")
	c.AwaitIdle()
	h := c.Host("n1").As(4001)
	for args, want := range map[string]string{
		"--wrap look":                   "opens= cuda= job= count=",
		"--gres=gpu:v100:1 --wrap look": "opens=0 cuda=0 job=0 count=1",
		"--gres=gpu:a100:2 --wrap look": "opens=12 cuda=0,1 job=1,2 count=2",
		// The filter leaves a step's tasks each other's GPUs, as NCCL needs.
		"-n2 --gpus-per-task=a100:1 --wrap 'srun look | sort'": "opens=12 cuda=0 job=1,2 count=2\nopens=12 cuda=1 job=1,2 count=2",
		"--gres=gpu:a100:2 --wrap 'srun --gres=gpu:1 look'":    "opens=1 cuda=0 job=1,2 count=1",
	} {
		h.Prints("CUDA_VISIBLE_DEVICES=7 sbatch -QW -o out "+args+"; cat out", want)
	}
	h.Refuses("sbatch --gres=gpu:h100:1 --wrap true", "h100")
}

// fakeDrivers shows a host what the drivers of two NVIDIA GPUs and one of AMD's would, in its own mount namespace.
// The second NVIDIA GPU is in the last NUMA domain.
const fakeDrivers = `
mkdir /run/dev; mount -t tmpfs -o mode=755 tmpfs /run/dev; cp -a /dev/{null,zero,urandom,fd} /run/dev; mount --move /run/dev /dev
mount -t tmpfs tmpfs /proc/driver; mount -t tmpfs tmpfs /sys/bus
put() { mkdir -p "${1%/*}"; printf "$2\n" >"$1"; }
put /proc/driver/nvidia/gpus/0000:07:00.0/information 'Model: NVIDIA A10\nDevice Minor: 0'
put /proc/driver/nvidia/gpus/0000:87:00.0/information 'Model: NVIDIA A100-SXM4-80GB\nDevice Minor: 1'
put /sys/bus/pci/devices/0000:87:00.0/numa_node "$last"
put /sys/bus/pci/drivers/amdgpu/0000:c1:00.0/product_name 'AMD Instinct MI210'
mkdir -p /sys/bus/pci/drivers/amdgpu/0000:c1:00.0/drm/renderD128 /dev/dri; touch /dev/kfd
mknod -m 666 /dev/nvidia0 c 60 0; mknod -m 666 /dev/nvidia1 c 60 1; mknod -m 666 /dev/dri/renderD128 c 60 2`

func TestGPUsAreDetectedWithTheirModelAndPlace(t *testing.T) {
	t.Parallel()
	machine, err := topology.Detect()
	if err != nil {
		t.Fatal(err)
	}
	last := machine.Cores[len(machine.Cores)-1].NUMA
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1), Unstarted: true, CPUs: runtime.NumCPU()})
	c.Host("n1").Must(fmt.Sprint("last=", last, fakeDrivers))
	c.Write("bin/look", `#!/bin/sh
echo $(for gpu in /dev/nvidia? /dev/dri/*; do cat $gpu 2>&1 | grep -q 'No such device' && echo $gpu; done) \
	"cuda=$CUDA_VISIBLE_DEVICES rocr=$ROCR_VISIBLE_DEVICES"
cpu=$(sed -n 's/^Cpus_allowed_list:\s*\([0-9]*\).*/\1/p' /proc/self/status)
basename /sys/devices/system/cpu/cpu$cpu/node* >domain
`)
	c.StartDaemon("n1")
	c.AwaitIdle()
	h := c.Host("n1").As(4001)
	h.Prints("sbatch -QW -o out --gres=gpu:mi210:1 --wrap look; cat out", "/dev/dri/renderD128 cuda= rocr=0")
	h.Prints("sbatch -QW -o out --gres=gpu:a100:1 -c1 --wrap look; cat out domain", fmt.Sprint("/dev/nvidia1 cuda=0 rocr=\nnode", last))
}

func TestAFailingHookDrainsItsNode(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1), Unstarted: true})
	for _, hook := range []string{"prolog", "epilog"} {
		c.Write("bin/"+hook, fmt.Sprintf("#!/bin/sh\ncd %s\necho %s $SLURM_JOB_ID $(id -u) >>hooks\nif rm %[2]s.fails; then echo the disk is full; exit 4; fi\n", c.Path("work"), hook))
	}
	c.Configure(lab.Options{Nodes: fmt.Sprintf("prolog = %q\nepilog = %q", c.Path("bin/prolog"), c.Path("bin/epilog"))})
	c.StartDaemon("n1")
	n1, ann := c.Host("n1"), c.Host("n1").As(4001)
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

func TestAProcessThatWillNotDieKeepsItsResources(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1), CPUs: 1})
	n1 := c.Host("n1")
	id := n1.Submit(`--wrap 'sleep 1000 & echo $! >child.new; mv child.new child; gate go'`)
	pid := n1.Must("gate child; cat child")
	ice := ""
	for _, dir := range c.Cgroups() {
		if _, err := os.Stat(dir + "/freezer.state"); err == nil && filepath.Base(dir) == "job_"+id {
			ice = dir + "/ice"
		}
	}
	if ice == "" {
		testneed.Lacks(t, "cgroup v1, whose freezer can hold off KILL")
	}
	n1.Must(fmt.Sprintf("mkdir %s; echo %s >%[1]s/cgroup.procs; echo FROZEN >%[1]s/freezer.state; touch go", ice, pid))
	next := n1.Submit("--wrap true")
	n1.ComesToSay("skerry status", "(pid "+pid+")")
	n1.Prints("squeue -h -o %T -j "+next, "PENDING")
	n1.Must("echo THAWED >" + ice + "/freezer.state")
	n1.Reaches(id+","+next, "COMPLETED")
	n1.Becomes("skerry status | grep -c '(pid' || true", "0")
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

// leftBehind prints the state of the process that the first job started, if it is still there.
const leftBehind = `sbatch -QW -o out --wrap 'grep -s State /proc/$(cat pid)/status | grep -v zombie; echo looked'; cat out`

const longJob = `--wrap 'echo $$ $PPID >pids; cut -d" " -f1 pids >pid; exec sleep 1000'`

func TestAWipedNodeKillsWhatIsLeftBeforeItTakesWork(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	n1 := c.Host("n1")
	for _, supervisorToo := range []bool{false, true} {
		n1.Must("rm -f pid")
		n1.Submit(longJob)
		supervisor, err := strconv.Atoi(n1.Must("gate pid; cut -d' ' -f2 pids"))
		c.Signal("n1", syscall.SIGKILL)
		if err == nil && supervisorToo {
			err = syscall.Kill(supervisor, syscall.SIGKILL)
		}
		if err != nil {
			t.Fatal(err)
		}
		c.Wipe("n1")
		c.StartDaemon("n1")
		n1.Prints(leftBehind, "looked")
	}
}

// Under systemd each supervisor has a scope of its own, so what is left is not in the new one's cgroups.
func testWipedUnderSystemd(t *testing.T) {
	script := `export SKERRY_SOCKET=$PWD/socket PATH=$PWD:$PATH; "$SKERRY_BINARY" link . >/dev/null
		serve() { systemd-run -q --collect --unit=wiped -p DefaultDependencies=no -E SKERRY_SOCKET "$SKERRY_BINARY" serve --state "$PWD/state"; }
		serve; until sinfo >/dev/null 2>&1; do sleep 0.1; done
		sbatch -Q ` + longJob + `; until test -s pid; do sleep 0.1; done
		grep -q '\.scope/' /proc/$(cat pid)/cgroup
		systemctl stop wiped; kill -KILL $(cut -d' ' -f2 pids); rm -r state; kill -0 $(cat pid)
		serve; ` + leftBehind + `; systemctl stop wiped`
	cmd := exec.Command("timeout", "120", "sh", "-ec", script)
	cmd.Dir = t.TempDir()
	if output, err := cmd.CombinedOutput(); err != nil || string(output) != "looked\n" {
		t.Errorf("%v: %s", err, output)
	}
}
