package integration

import (
	"fmt"
	"runtime"
	"testing"

	"skerry/integration/lab"
)

// A launcher's one task on each node forks all the ranks there, and must not be left with one task's CPUs.
func TestScenarioATheLauncherThatWasStarved(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), CPUs: 24})
	run := func(name string, check func(n1 *lab.Host)) {
		t.Run(name, func(t *testing.T) { check(c.Host("n1").In(t)) })
	}
	const cpus = " printenv SLURM_CPUS_ON_NODE"
	nproc := fmt.Sprint(min(24, runtime.NumCPU())) // Pretended CPUs share the real ones.

	run("a step has the whole alloc", func(n1 *lab.Host) {
		n1.Prints(`sbatch -W -N1 -n24 -o whole --wrap 'srun -n1 nproc; srun -n1`+cpus+`' >/dev/null; cat whole`,
			nproc+"\n24")
		n1.Prints(`salloc -Q -N1 --exclusive sh -c 'srun -n2 nproc; srun -n2`+cpus+`'`, nproc+"\n"+nproc+"\n24\n24")
		n1.Prints(`salloc -Q -c2 -m arbitrary -w n1,n1,n1,n1,n2,n2,n3 srun -l --ntasks-per-node=1 --kill-on-bad-exit`+
			cpus+" | sort", "0: 8\n1: 4\n2: 2")
	})
	run("a launcher has the memory of all ranks", func(n1 *lab.Host) {
		n1.Must(`salloc -Q -N2 --ntasks-per-node=8 --mem-per-cpu=10M srun --ntasks-per-node=1 --kill-on-bad-exit ` +
			`--ntasks=1 -w n2 \
			dd if=/dev/zero of=/dev/null bs=40M count=1`)
	})
	run("only its own flags shrink a step", func(n1 *lab.Host) {
		for flags, want := range map[string]string{
			"": "12", "--exact": "3", "-c2": "2", "--exclusive": "3", "-c2 --whole": "12", "--exact --whole": "12",
		} {
			n1.Prints("salloc -Q -N1 -n4 -c3 srun -n1 "+flags+cpus, want)
		}
		n1.Prints("salloc -Q -N1 -n4 srun -n1 --exact nproc", "1")
	})
	run("steps share CPUs only if they say so", func(n1 *lab.Host) {
		id := startLongStep(n1, "-N1 -n4", "-n1")
		srun := "srun --jobid=" + id + " -n1 "
		n1.Must(srun + "--overlap true")
		n1.Refuses(srun+"--exact --immediate true", "busy with step "+id+".0")
		n1.Refuses("SLURM_OVERLAP=1 "+srun+"--exclusive --immediate true", "busy with step "+id+".0")
		n1.Prints(srun+"echo ran 2>waiting & until grep -sq 'with step "+id+".0' waiting; do sleep 0.05; done; "+
			"scancel "+id+".0; wait $!", "ran")
		n1.Must("scancel " + id)
	})
	run("a kill for memory is reported", func(n1 *lab.Host) {
		id := n1.Submit(`-N2 -w n1,n2 --mem=40M -o memory ` +
			`--wrap 'srun -n1 -w n2 dd if=/dev/zero of=/dev/null bs=200M count=1'`)
		n1.Becomes("sacct -nP -o State -j "+id, "OUT_OF_MEMORY\nFAILED\nOUT_OF_MEMORY")
		for _, report := range []string{"cat memory", "skerry why " + id} {
			n1.Says(report, "Step 0", "on n2", "dd", "40M", "peak", "--mem")
		}
	})
	run("an exit is recorded without its srun", func(n1 *lab.Host) {
		id := n1.Submit(`--wrap 'srun sh -c "trap \"\" TERM; touch began; gate orphaned; exit 5" & gate began; ` +
			`kill -9 $!; touch orphaned; sleep 1000'`)
		n1.Becomes("sacct -nP -o ExitCode -j "+id+".0", "5:0")
		n1.Must("scancel " + id)
	})
}

func TestScenarioATheFileSetsTheDefaultsOfSteps(t *testing.T) {
	t.Parallel()
	n1 := lab.Start(t, lab.Options{
		Hosts:  lab.Names(1),
		Tables: "[steps]\nshare = \"exact\"\noverlap = true",
	}).Host("n1")
	srun := "srun --immediate --jobid=" + startLongStep(n1, "-n4", "-n4") + " -n1 "
	n1.Prints(srun+"printenv SLURM_CPUS_ON_NODE", "1")
	n1.Prints(srun+"--whole printenv SLURM_CPUS_ON_NODE", "4")
	srun = "srun --immediate --jobid=" + startLongStep(n1, "-n4", "-n4 --exclusive") + " -n1 "
	n1.Must(srun + "true")
	n1.Refuses(srun+"--exclusive true", "busy with step")
}
