package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
)

// startSandbox starts one in the directory box of a new host, and puts its commands first on that host's PATH.
// The config file may be empty. The subjects of mails go to the file mail.
func startSandbox(t *testing.T, options, config string) (*lab.Cluster, *lab.Host) {
	t.Helper()
	c := lab.Start(t, lab.Options{Hosts: []string{"laptop"}, Unstarted: true})
	h := c.Host("laptop")
	c.Write("bin/sendmail", "#!/bin/sh\ngrep ^Subject: >>"+c.Path("work/mail")+"\n")
	if config != "" {
		c.Write("etc/model.toml", config)
		options += " --config " + c.Path("etc/model.toml")
	}
	h.Must("skerry sandbox start box " + options)
	t.Cleanup(func() { h.Must("skerry sandbox stop box") })
	c.Env = append(c.Env, "PATH="+c.Path("work/box/bin")+":"+h.Must("printenv PATH"))
	return c, h
}

// signalProcesses signals those of a host's processes whose command line has all of the words. There must be some.
func signalProcesses(t *testing.T, h *lab.Host, signal syscall.Signal, words ...string) {
	t.Helper()
	var pids []int
	for _, pid := range h.Processes() {
		commandLine, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // The process may have ended.
		argv := strings.Split(string(commandLine), "\x00")
		if !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(argv, word) }) {
			pids = append(pids, pid)
		}
	}
	if len(pids) == 0 {
		t.Fatalf("no process has %q in its command line", words)
	}
	for _, pid := range pids {
		_ = syscall.Kill(pid, signal) // The death of one may have ended the next.
	}
}

// requireStopped is for right after a stop, so it does not wait.
func requireStopped(t *testing.T, root *lab.Host, cluster string) {
	t.Helper()
	if left := root.Processes(); len(left) > 0 {
		t.Fatalf("processes remain: %s", root.Run(fmt.Sprint("ps -fp ", strings.Trim(fmt.Sprint(left), "[]"))))
	}
	root.Prints("test ! -e box && find /var/tmp /dev/shm -mindepth 1", "")
	root.Prints("find /sys/fs/cgroup -name 'skerry."+cluster+".*' 2>/dev/null || true", "")
}

const printClusterName = `scontrol show config | awk '/^ClusterName/ {print $3}'`

// fixtureScript uses each part of a sandbox once, as a test suite would.
const fixtureScript = `#!/bin/bash
set -euo pipefail
skerry sandbox start --nodes 2 box --cpus 2 2>notes
eval "$(skerry sandbox env box)"
` + printClusterName + ` >cluster
srun -N2 printenv SLURMD_NODENAME | sort | xargs
printf '#!/bin/bash -l\nsrun echo login' | sbatch -QW -o login.out
for export in NIL NONE; do sbatch -QW --export=$export -o $export.out --wrap "srun echo $export"; done
cat login.out NIL.out NONE.out | xargs
running() {
	rm -f up; sbatch --parsable --no-requeue -o /dev/null "$@" --wrap 'setsid sleep 1000 & touch up; wait $!'
	gate up
}
id=$(running); skerry sandbox end $id --as timeout; sacct -XnP -o State -j $id
id=$(running); skerry sandbox end $id --as oom; sacct -XnP -o State -j $id
id=$(running -w n2); skerry sandbox crash n2; sacct -XnP -o State -j $id
skerry sandbox boot n2
running -w n2 >/dev/null
skerry sandbox stop box
`

func TestASandboxRunsWhereCIRuns(t *testing.T) {
	t.Parallel()
	const asUser = "setpriv --reuid 4001 --regid 4001 --clear-groups fixture"
	// The kernel refuses a user namespace to a process in a chroot.
	const withoutNamespaces = `mkdir /run/root; mount --rbind / /run/root
		chroot --userspec 4001:4001 /run/root env -C "$PWD" fixture; grep -q 'namespaces are not allowed' notes`
	for name, script := range map[string]string{
		"as root":                 "fixture",
		"without root":            asUser,
		"without user namespaces": withoutNamespaces,
		"without cgroups":         "umount -l /sys/fs/cgroup; fixture",
		"with only loopback":      "ip link delete eth0; " + asUser,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := lab.Start(t, lab.Options{Hosts: []string{"laptop"}, Unstarted: true})
			c.Write("bin/fixture", fixtureScript)
			root := c.Host("laptop")
			root.Prints(script, "n1 n2\nlogin NIL NONE\nTIMEOUT\nOUT_OF_MEMORY\nNODE_FAIL")
			requireStopped(t, root, root.Must("cat cluster"))
		})
	}
}

func TestASandboxTakesAnyDirectoryThatIsFreeAndNoOther(t *testing.T) {
	t.Parallel()
	root := bareHost(t)
	h := root.As(4001)
	dir := `"it's a \$dir/` + strings.Repeat("long", 30) + `"`
	// The substitution would never end if the sandbox kept either end of its pipe.
	h.Prints("mkdir -p "+dir+"; echo $(skerry sandbox start "+dir+" --nodes 2 2>/dev/null 7>&1)", "")
	h.Refuses("skerry sandbox start "+dir, "already runs")
	h.Prints(`eval "$(SLURM_JOB_ID=9 skerry sandbox env `+dir+`)"; cd /
		printf '#!/bin/bash -l\nsrun printenv SLURMD_NODENAME' | sbatch -QW -N2 -o ~/out; sort ~/out`, "n1\nn2")

	var variables map[string]string
	if err := json.Unmarshal([]byte(h.Must("skerry sandbox env --json "+dir)), &variables); err != nil {
		t.Fatal(err)
	}
	if first, _, _ := strings.Cut(variables["PATH"], ":"); first != h.Must("realpath "+dir+"/bin") {
		t.Errorf("the variables are %v", variables)
	}

	root.As(4002).Refuses("skerry sandbox stop "+dir, "belongs to the user with id 4001")
	root.As(4002).Refuses("skerry sandbox env "+dir, "belongs to the user with id 4001")
	h.Must("touch " + dir + "/mine; skerry sandbox stop " + dir + " --keep-logs")
	h.Prints("ls -A "+dir+" | xargs; grep -l 'job ended' "+dir+"/logs/n?.log | wc -l", "logs mine\n1")
	h.Refuses("skerry sandbox start "+dir, "already has other files")
	h.Refuses("skerry sandbox stop "+dir, "there is no sandbox")
	h.Refuses("skerry sandbox start "+dir+"/mine", "not a directory; name a new or an empty directory")
	h.Refuses("skerry sandbox env nowhere", "does not exist")
	h.Refuses("skerry sandbox start nowhere --nodes 0", "--nodes takes")
	h.Prints("ls -A "+dir+" | xargs; test ! -e nowhere", "logs mine")
	h.Says("skerry sandbox --nodes 1 -- env", "SKERRY_SOCKET=/var/tmp/")
	h.Says("TMPDIR=/usr skerry sandbox --nodes 1 -- env", "SKERRY_SOCKET=/tmp/")
	root.Refuses("unshare --net skerry sandbox start nowhere", "ip link set lo up")
	requireNothingLeft(t, root)
}

func TestASandboxsCommandsReachNoOtherCluster(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: []string{"real"}})
	h := c.Host("real")
	h.Must("skerry sandbox start box --nodes 1")
	h.Prints("env -i PATH=$PWD/box/bin:/usr/bin sinfo -h -o %N", "n1")
	h.Prints("ln -s $PWD/box/bin/sinfo .; SKERRY_SOCKET=/run/skerry/skerry.sock ./sinfo -h -o %N", "n1")
	h.Prints("srun -n2 --label box/bin/srun printenv SLURMD_NODENAME SLURM_NTASKS | sort | xargs",
		"0: 1 0: n1 1: 1 1: n1")
	for _, onMachine := range []string{"link other", "init --config other.toml --state other"} {
		h.Refuses("box/bin/skerry "+onMachine, "belongs to the sandbox")
	}
	for _, failure := range []string{"crash real", "boot real", "end 1 --as oom", "outage 5s"} {
		h.Refuses("skerry sandbox "+failure, "only inside a sandbox")
		h.As(4001).Refuses("box/bin/skerry sandbox "+failure, "belongs to the user with id 0")
	}
	h.As(4001).Prints("box/bin/srun id -u", "4001")

	// With no daemon to name its files, these would turn to the machine's.
	signalProcesses(t, h, syscall.SIGKILL, "serve", "n1")
	h.Says("box/bin/skerry check || true", "/skerry.toml", "/nodes/n1")
	h.Says("box/bin/skerry debug saved.tar.gz; tar -xzOf saved.tar.gz", "/box/.skerry-sandbox-")
	h.Must("box/bin/skerry sandbox stop box; test ! -e box")
}

// In a user namespace, the kernel gives every other user the id of nobody.
func TestTheSandboxOfNobodyIsClosedToOtherUsers(t *testing.T) {
	t.Parallel()
	root := bareHost(t)
	owner := root.As(nobody)
	socket := owner.Must(`skerry sandbox start box --nodes 1; eval "$(skerry sandbox env box)"; srun true
		printenv SKERRY_SOCKET`)
	root.As(4002).Refuses("SKERRY_SOCKET="+socket+" srun true", "permission denied")
	owner.Must("skerry sandbox stop box")
}

func TestASignalCallsAStartOffUnlessItIsIgnored(t *testing.T) {
	t.Parallel()
	root := bareHost(t)
	root.Prints("nohup skerry sandbox --nodes 1 -- sh -c 'kill -HUP $$ $PPID; echo alive'", "alive")

	// The first waits for its file, of which nothing comes.
	root.Prints(`mkfifo file; skerry sandbox --config file -- true & exec 3>file; kill $!; wait $! || echo $?`, "143")

	// The others wait for nodes that cannot reach each other, since this loopback passes no packet.
	for _, start := range []string{"start /var/tmp/box --nodes 2", "--nodes 2 -- true"} {
		root.Refuses(`unshare --net sh -c 'ip link set lo up; tc qdisc add dev lo root pfifo limit 0; exec "$@"' - \
			skerry sandbox `+start+` &
			until [ -e /var/tmp/*/logs/n2.log ]; do sleep 0.05; done; kill $!; wait $!`, "the sandbox was not started")
		requireNothingLeft(t, root)
	}
}

func TestTenSandboxesRunSideBySide(t *testing.T) {
	t.Parallel()
	root := bareHost(t)
	root.Prints(`each() { for i in {0..9}; do "$@" $i & pids[i]=$!; done; for pid in ${pids[@]}; do wait $pid; done; }
		up() { skerry sandbox start box/$1 --nodes 2; box/$1/bin/srun -N2 -J job$1 true; }
		down() { skerry sandbox stop box/$1; }
		each up; down 0
		for i in {1..9}; do box/$i/bin/srun -N2 -J again true; box/$i/bin/sacct -XnP -o JobID,JobName; done |
			grep -v '^2|again' | xargs
		for i in {1..9}; do down $i & done; wait; rmdir box`,
		"1|job1 1|job2 1|job3 1|job4 1|job5 1|job6 1|job7 1|job8 1|job9")
	requireNothingLeft(t, root)
}

// startWork leaves jobs that called setsid on both nodes, one of them suspended, and an srun that waits for room.
const startWork = `for node in n1 n2; do
		box/bin/sbatch -Q -w $node -o /dev/null --wrap "setsid sleep 1000 & touch up.$node; wait"; gate up.$node
	done
	box/bin/scontrol suspend 2
	box/bin/srun -N2 --exclusive true >srun.out 2>&1 &
	until grep -q queued srun.out; do sleep 0.05; done; PATH=box/bin:$PATH; ` + printClusterName

func TestStopLeavesNothingWhateverWasKilledBefore(t *testing.T) {
	t.Parallel()
	daemon := []string{"serve", "n2"}
	supervisor := []string{"skerry-supervisor", "n2"}
	manager := []string{"--stage", "manager"}
	for name, victims := range map[string][][]string{
		"a daemon":                      {daemon},
		"the manager":                   {manager},
		"a whole node, and the manager": {daemon, supervisor, manager},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := bareHost(t)
			root.Must("skerry sandbox start box --nodes 2")
			cluster := root.Must(startWork)
			for _, words := range victims {
				signalProcesses(t, root, syscall.SIGKILL, words...)
			}
			root.Must("skerry sandbox stop box")
			requireStopped(t, root, cluster)
			root.Says("cat srun.out", "has stopped")
		})
	}
}

func TestASandboxWhoseDirectoryIsReplacedStopsAndSparesTheNext(t *testing.T) {
	t.Parallel()
	root := bareHost(t)
	root.Must("skerry sandbox start box --nodes 2")
	cluster := root.Must(startWork)
	signalProcesses(t, root, syscall.SIGKILL, "serve", "n1")
	signalProcesses(t, root, syscall.SIGKILL, "skerry-supervisor", "n1")
	old := root.Processes()
	root.Must("rm -rf box; skerry sandbox start box --nodes 1")
	lab.Eventually(t, func() error {
		left := slices.DeleteFunc(root.Processes(), func(pid int) bool { return !slices.Contains(old, pid) })
		if len(left) > 0 {
			return fmt.Errorf("processes of the first remain: %v", left)
		}
		return nil
	})
	root.Prints("box/bin/srun printenv SLURM_JOB_ID; skerry sandbox stop box", "1")
	requireStopped(t, root, cluster)
}

func TestASandboxOfACommandLeavesNothingHoweverItEnds(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(t *testing.T, root *lab.Host, pid int) error{
		"its process group is killed": func(_ *testing.T, _ *lab.Host, pid int) error {
			return syscall.Kill(-pid, syscall.SIGKILL)
		},
		"it is terminated after a daemon was killed": func(t *testing.T, root *lab.Host, pid int) error {
			signalProcesses(t, root, syscall.SIGKILL, "serve", "n2")
			return syscall.Kill(pid, syscall.SIGTERM)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := bareHost(t)
			cmd := root.As(4001).Command("skerry", "sandbox", "--nodes", "2", "--", "sh", "-c",
				"srun -N2 sh -c 'touch up.$SLURM_PROCID; setsid sleep 1000'; true")
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			root.Becomes("ls up.* | wc -l", "2")
			if err := end(t, root, cmd.Process.Pid); err != nil {
				t.Fatal(err)
			}
			_ = cmd.Wait() // It died of the signal.
			requireNothingLeft(t, root)
		})
	}
}
