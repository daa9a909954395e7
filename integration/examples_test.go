package integration

import (
	"os"
	"strings"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

func TestTheExamples(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2), CPUs: 16, Nodes: `gpus = ["/dev/full", "/dev/random"]`})
	c.Env = oversubscribedMPI
	if err := os.CopyFS(c.Path("work"), os.DirFS("../examples")); err != nil {
		t.Fatal(err)
	}
	examples := map[string]func(*testing.T, *lab.Host){
		"sweep.sh": func(_ *testing.T, h *lab.Host) {
			h.Prints("sbatch -Q --wait sweep.sh; cat sweep-?.out | wc -l; cat sweep-2.out", "6\nrate 0.1 loss 0.011529")
		},
		"mpi.sh": func(t *testing.T, h *lab.Host) {
			testneed.Programs(t, "mpicc", "mpirun")
			h.Prints("sbatch -Q --wait mpi.sh; cat mpi.out", "4 ranks make pi 3.14159265\n4 ranks make pi 3.14159265")
		},
		"gpu.sh": func(_ *testing.T, h *lab.Host) {
			h.Prints("sbatch -Q --wait gpu.sh; sort gpu.out", "0: 0\n1: 1")
		},
		"pipeline.sh": func(_ *testing.T, h *lab.Host) {
			h.Reaches(strings.Fields(h.Must("./pipeline.sh"))[1], "COMPLETED")
			h.Prints("cat pipeline/total", h.Must("seq 4000 | grep -c 7"))
		},
		"checkpoint.sh": func(_ *testing.T, h *lab.Host) {
			id := h.Submit("checkpoint.sh")
			h.Becomes("cat checkpoint.out", "run 0 starts at round 0")
			h.Must("scancel --batch --signal=USR1 " + id)
			h.Becomes("grep -c '^run 1 starts at round [1-9]' checkpoint.out", "1")
			h.Must("scancel " + id)
			h.Prints("sbatch -Q --wait -o short.out checkpoint.sh 1; tail -1 short.out", "finished 1 rounds")
		},
		"islands.toml": func(_ *testing.T, h *lab.Host) {
			h.Says("umask 077; head -c 32 /dev/urandom | base64 >secret; skerry check --file-only islands.toml", "ok")
		},
	}
	for file := range strings.FieldsSeq(c.Host("n1").Must("ls *.sh *.toml")) {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			try := examples[file]
			if try == nil {
				t.Fatal("this example has no test")
			}
			try(t, c.Host("n2").In(t).As(1000))
		})
	}
}
