//go:build long

package integration

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

// virtualMachine prepares a run of vm/cgroup2-vm, or ends a test that cannot have one.
func virtualMachine(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	testneed.Root(t)
	testneed.Programs(t, "apt-get")
	if runtime.GOARCH != "amd64" {
		testneed.Lacks(t, "an amd64 machine")
	}
	if testing.Short() {
		t.Skip("-short leaves out the emulated machine")
	}
	return exec.Command("vm/cgroup2-vm", args...)
}

// indented marks a guest's output, so that nothing takes its verdicts for this binary's own.
func indented(output []byte) string { return strings.ReplaceAll("\n"+string(output), "\n", "\n| ") }

// machineVariable tells a test binary that it runs in the virtual machine.
const machineVariable = "SKERRY_TEST_MACHINE"

// againOnV2 picks the tests of this package that run a second time in the virtual machine.
const againOnV2 = "^(TestScenarioC|TestPeakMemoryIsTrue|TestGPUsAreDetected|TestAFullNode|TestOnCgroupV2)"

// vmScript takes this package's tests and those of launch, each with a pattern, and those of cgroup. Those of launch
// run under systemd, and again as in a container: in a cgroup namespace, beside other processes, with no systemd in
// sight. At the end, stray v1 mounts take two controllers from v2.
const vmScript = `set -e
cp "$SKERRY_BINARY" /var/skerry; cp "$0" /var/integration.test; cp "$2" /var/launch.test; cp "$5" /var/cgroup.test
export SKERRY_BINARY=/var/skerry SKERRY_TEST_MACHINE=systemd
status=0
TMPDIR=/disk /var/integration.test -test.v -test.parallel=2 -test.run "$1" || status=1
cd /
/var/launch.test -test.v -test.parallel=2 -test.run "$3" || status=1
SKERRY_TEST_MACHINE=container systemd-run -q --scope -p Delegate=yes unshare --cgroup --mount sh -ec '
	mount -t tmpfs none /run/systemd; umount /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup
	/var/launch.test -test.v -test.parallel=2 -test.run "$0"
	test -z "$(find /sys/fs/cgroup -mindepth 1 -type d)$(cat /sys/fs/cgroup/cgroup.subtree_control)"' "$4"
scoped() { systemd-run -q --scope -p Delegate=yes "$@"; }
scoped /var/cgroup.test -test.v || status=1
find /sys/fs/cgroup -depth -type d -exec sh -c 'echo -cpuset >"$0/cgroup.subtree_control"' {} ';'
for controller in cpuset freezer; do
	mkdir /run/stray-$controller
	# The kernel frees a controller some time after its last group has gone.
	timeout 120 sh -c 'until mount -t cgroup -o $0 none /run/stray-$0; do sleep 1; done' $controller
done
scoped /var/cgroup.test -test.v -test.run 'Limits|Frozen' || status=1
/var/launch.test -test.v -test.run 'HeldToTheirCPUs|ProcessCount' || status=1
exit $status`

// TestOnCgroupV2 boots one machine with systemd, SMT, NUMA and swap, for every test that needs one.
func TestOnCgroupV2(t *testing.T) {
	if os.Getenv(machineVariable) != "" {
		t.Run("WipedUnderSystemd", testWipedUnderSystemd)
		t.Run("WorkstationUnderSystemd", func(t *testing.T) {
			runTool(t, t.TempDir(), "timeout", "120", "sh", "-ec", workstationScript)
		})
		return
	}
	t.Parallel()
	testneed.Programs(t, "go")
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	launch := t.TempDir() + "/launch.test"
	cgroup := t.TempDir() + "/cgroup.test"
	machine := virtualMachine(t, "--systemd", "--timeout", "900", "--",
		"env", "SKERRY_BINARY="+lab.Binary(t), "sh", "-c", vmScript, self, againOnV2, launch,
		"OnThisMachine|DeadSupervisor|OwnGPUs",
		"ScriptRuns|NoProcessOutlives|CPUTime|Suspension|Adopted|Shutdown|KillForMemory|ProcessCount|HeldToTheirCPUs",
		cgroup)
	for binary, pkg := range map[string]string{launch: "skerry/launch", cgroup: "skerry/launch/cgroup"} {
		runTool(t, ".", "env", "CGO_ENABLED=0", "go", "test", "-c", "-trimpath", "-ldflags=-s -w", "-o", binary, pkg)
	}
	output, err := machine.CombinedOutput()
	t.Log(indented(output))
	if err != nil || strings.Contains(string(output), "--- SKIP") {
		t.Errorf("in the virtual machine, a test failed or was skipped: %v", err)
	}
}

// Under systemd each supervisor has a scope of its own, so what is left is not in the new one's cgroups.
func testWipedUnderSystemd(t *testing.T) {
	script := `export SKERRY_SOCKET=$PWD/socket PATH=$PWD:$PATH; "$SKERRY_BINARY" link . >/dev/null
		serve() { systemd-run -q --collect --unit=wiped -p DefaultDependencies=no ` +
		`-E SKERRY_SOCKET "$SKERRY_BINARY" serve --state "$PWD/state"; }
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

// workstationScript has a job and a user's process spin on one CPU, and requires that the job gets under a tenth of it.
const workstationScript = `export SKERRY_SOCKET=$PWD/socket PATH=$PWD:$PATH; "$SKERRY_BINARY" link . >/dev/null
printf '[[nodes]]\nworkstation = true\n' >desk.toml
systemd-run -q --collect --unit=desk -p DefaultDependencies=no -E SKERRY_SOCKET \
	"$SKERRY_BINARY" serve --state "$PWD/state" --config "$PWD/desk.toml"
until sinfo >/dev/null 2>&1; do sleep 0.1; done
sbatch -Q --mem=50M --wrap 'echo $$ >pid; while :; do :; done'; until test -s pid; do sleep 0.1; done
job=$(cat pid)
ticks() { awk '{print $14 + $15}' /proc/$1/stat; }
cat /proc/$job/cgroup
systemd-run -q --scope --slice=user.slice taskset -c "$(taskset -cp $job | sed 's/.* //; s/[,-].*//')" \
	sh -c 'echo $$ >user; while :; do :; done' &
until test -s user; do sleep 0.1; done
taskset -cp "$(taskset -cp $(cat user) | sed 's/.* //')" $job
before=$(ticks $job)
until test "$(ticks $(cat user))" -ge 300; do sleep 0.5; done
got=$(($(ticks $job) - before))
kill $(cat user); scancel -u root; until test -z "$(squeue -h)"; do sleep 0.1; done; systemctl stop desk
echo "the job got $got ticks, and the user 300"
test $got -lt 30`
