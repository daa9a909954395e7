package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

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

// leftBehind prints the state of the process that the first job started, if it is still there.
const leftBehind = `sbatch -QW -o out --wrap 'grep -s State /proc/$(cat pid)/status | grep -v zombie; ` +
	`echo looked'; cat out`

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

func TestNothingRemainsOfAnEndedJob(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	n1 := c.Host("n1")
	id := n1.Submit(`--wrap 'setsid -f sh -c "echo \$\$ >pid.new; mv pid.new pid; exec sleep 1000"; ` +
		`echo $SLURM_TMPDIR >scratch; gate pid'`)
	n1.Reaches(id, "COMPLETED")
	n1.Must(`! grep -sv ') Z' /proc/$(<pid)/stat && test -s scratch && test ! -e "$(<scratch)"`)
	for _, dir := range c.Cgroups() {
		if strings.Contains(dir, "/job_") {
			t.Errorf("%s remains", dir)
		}
	}
}

func TestCleaningUpAfterAJobCrossesNoMount(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	n1 := c.Host("n1")
	n1.Must("mkdir -p data/sub; echo precious >data/sub/file")
	id := n1.Submit(`--wrap 'cd $SLURM_TMPDIR; mkdir -p a/bound z; touch a/own z/own single
		mount --bind $SLURM_SUBMIT_DIR/data a/bound; pwd >$SLURM_SUBMIT_DIR/scratch'`)
	n1.Reaches(id, "COMPLETED")
	scratch := n1.Must("cat scratch")
	n1.Prints("cat data/sub/file; cd "+scratch+"; find . -xdev -maxdepth 2 | xargs", "precious\n. ./a ./a/bound")
	n1.ComesToSay("skerry status", "mounted on "+scratch+"/a/bound", "unmount it")
	requireRanOnce(n1, n1.Submit(countingJob))

	c.Reboot("n1")
	n1.ComesToSay("skerry status", "mounted on "+scratch+"/a/bound")
	n1.Must("umount " + scratch + "/a/bound")
	n1.Becomes("test ! -e "+scratch+"; skerry status | grep -c mounted || true; cat data/sub/file", "0\nprecious")
}

func TestAJobRemovesNoSharedMemoryThatItDidNotMake(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	n1 := c.Host("n1")
	n1.Must("touch /dev/shm/nccl-2.21.tar.gz")
	id := n1.Submit("--wrap 'srun sh -c \"touch began; gate go\"'")
	n1.Must("gate began; touch /dev/shm/sm_segment.elsewhere.0 go")
	n1.Reaches(id, "COMPLETED")
	n1.Prints("srun true; ls /dev/shm", "nccl-2.21.tar.gz\nsm_segment.elsewhere.0")
}

func TestASegmentGoesWithATaskThatDiesAsSoonAsItHasMadeIt(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	n1 := c.Host("n1")
	n1.Refuses(`srun bash -c ': >/dev/shm/mpich_shm_1f_0 >/dev/shm/staged; kill -SEGV $$'`, "Segmentation fault")
	n1.Prints("ls /dev/shm", "staged")
}
