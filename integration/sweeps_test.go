package integration

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
)

// sweepScript fails for some indexes until the file "mended" exists.
const sweepScript = `#!/bin/sh
#SBATCH --array=1-6%2 --mem=100M -o out.%a
echo "$1 $FLAVOUR $SLURM_ARRAY_TASK_COUNT $SLURM_MEM_PER_NODE $SLURM_SUBMIT_DIR"
[ -e mended ] && exit 0
case $SLURM_ARRAY_TASK_ID in 2|5) exit 3;; 4) exit 4;; esac
`

func TestASweepIsWaitedForAndRunAgain(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), Top: "keep_ended = '1s'"})
	leader := c.AwaitLeader("n1", 3).Leader
	root := c.Host(c.Other(leader))
	root.Must("chmod 777 .")
	ann := root.As(4001)
	bob := root.As(4002)
	c.Write("work/sweep.sh", sweepScript)

	id := ann.Must("FLAVOUR=key-one sbatch --parsable -H --export=ALL,TOKEN=key-two sweep.sh 'an argument'")
	ann.Must("rm sweep.sh")
	waited := make(chan lab.Result, 1)
	go func() { waited <- bob.Run("touch waiting; skerry wait " + id) }()
	root.Must("gate waiting")
	c.Signal(root.Name, syscall.SIGTERM)
	c.StartDaemon(root.Name)
	changeLeader(c)
	ann.Must("scontrol release " + id)
	result := <-waited
	if result.Status != 1 || !strings.Contains(result.Stdout, "3 completed and 3 failed (2,4-5)") ||
		strings.Contains(result.Stderr, "ended") {
		t.Fatalf("the wait gave %s", result)
	}
	ann.Says("skerry show "+id, "2 with exit status 3: 2,5", "1 with exit status 4: 4")

	// From here on, only history has the array.
	ann.Becomes("squeue -h -t all | wc -l", "0")
	ann.Prints("skerry wait "+id+"_1 "+id+"_[3,6]", "In all, 3 completed and 0 failed.")
	ann.Refuses("skerry wait "+id+"_1 999", "999")
	ann.Says("scontrol write batch_script "+id+" -", "exit 4")
	root.Says("sacct -B -j "+id+"_2", "exit 4")
	bob.Refuses("sacct -B -j "+id, "denied")
	bob.Refuses("skerry rerun "+id, "denied")
	root.Refuses("skerry rerun "+id, "belongs to")
	ann.Refuses("skerry rerun --failed "+id, "TOKEN")
	root.Prints("cat ../state/*/history.db | grep -ac 'exit 4;;' | sed 's/^[1-9].*/some/'", "some")
	root.Prints("cat ../state/*/history.db | grep -ac 'key-one\\|key-two' || true", "0")

	again := ann.Must("touch mended; cd /; FLAVOUR=new TOKEN=1 skerry rerun " + id + " --failed --mem=200M --parsable")
	ann.Says("script -qec 'skerry wait "+again+"' /dev/null", "3 elements completed")
	work := c.Path("work")
	ann.Prints("cat out.1 out.4", "an argument key-one 6 100 "+work+"\nan argument new 6 200 "+work)
	ann.Refuses("TOKEN=1 skerry rerun --failed "+again, "nothing")
	held := ann.Must("TOKEN=1 skerry rerun -H " + id + " | sed -n 's/^Submitted batch job //p'")
	ann.Prints("squeue -h -o %i -j "+held, held+"_[1-6%2]")
	ann.Must("script -qefc 'skerry wait " + held + "' screen >/dev/null 2>&1 &")
	ann.ComesToSay("cat screen", "0 of 6 ended, 0 failed, 0 running, 6 waiting")
	ann.Must("scancel " + held)
	ann.ComesToSay("cat screen", "6 failed (1-6)")

	ann.Must("srun true")
	ann.Refuses("skerry rerun $(sacct -nXP -o jobid --name true)", "not a batch job")

	root.Must("skerry backup saved; skerry recover --state restored saved; grep -aq 'exit 4;;' restored/history.db")

	t.Run("the manual's recipes", func(t *testing.T) {
		page, err := os.ReadFile("../docs/jobs.md")
		if err != nil {
			t.Fatal(err)
		}
		_, section, _ := strings.Cut(string(page), "\n## Sweeps\n")
		section, _, _ = strings.Cut(section, "\n## ")
		blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1)
		if len(blocks) != 2 {
			t.Fatalf("the section has %d recipes, and the test knows 2", len(blocks))
		}
		// Element 2 fails twice, and element 3 until it has more memory.
		c.Write("work/sweep.sh", `#!/bin/sh
#SBATCH --array=1-3 --mem=100M -o /dev/null
echo >>tries.$SLURM_ARRAY_TASK_ID
case $SLURM_ARRAY_TASK_ID in 2) [ $(wc -l <tries.2) -ge $WANTED ];; 3) [ $SLURM_MEM_PER_NODE -ge $WANTED_MEMORY ];; esac
`)
		h := ann.In(t)
		h.Says("export WANTED=1 WANTED_MEMORY=8192\n"+blocks[0][1]+"wc -l tries.*", "1 tries.2", "2 tries.3")
		h.Says("rm tries.*; export WANTED=3 WANTED_MEMORY=1\n"+blocks[1][1]+"wc -l tries.*", "3 tries.2", "1 tries.3")
	})
}
