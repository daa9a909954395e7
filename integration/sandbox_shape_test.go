package integration

import (
	"os"
	"strings"
	"testing"

	"skerry/integration/lab"
)

// inSandbox runs a script in a sandbox with these options, and returns how that ended.
func inSandbox(h *lab.Host, options, script string) lab.Result {
	return h.Run("skerry sandbox " + options + " -- bash -c \"$(cat <<'END'\n" + script + "\nEND\n)\"")
}

func TestPretendGPUsHaveNumbersOfTheirOwn(t *testing.T) {
	t.Parallel()
	root := bareHost(t)
	for _, h := range []*lab.Host{root, root.As(4001)} {
		r := inSandbox(h, "--nodes 1 --gpus 4", `
			show='printenv CUDA_VISIBLE_DEVICES SLURM_JOB_GPUS SLURM_GPUS_ON_NODE'
			salloc -Q --gpus=2 sh -c "srun $show; env -u SLURM_JOB_ID -u SLURM_JOBID srun --gpus=2 $show" | xargs
			srun sh -c 'echo >/dev/null && echo "[$CUDA_VISIBLE_DEVICES]"'`)
		if r.Stdout != "0,1 0,1 2 2,3 2,3 2\n[]" {
			t.Error(r)
		}
	}
}

func TestASandboxHasTheShapeOfAProductionFileAndNoneOfItsHooks(t *testing.T) {
	t.Parallel()
	root := bareHost(t)
	production, err := os.ReadFile("../cli/sandbox/shape/testdata/production.toml")
	if err != nil {
		t.Fatal(err)
	}
	// The file's prolog, mounts and health command do not exist here, so no job would run if one of them were used.
	r := inSandbox(root.As(4001), "--config <(cat <<'TOML'\n"+string(production)+"TOML\n)", `
		sinfo -h -o '%P %N %c %m %f %l'
		srun -p gpu --gres=gpu:a100:2 -N2 printenv CUDA_VISIBLE_DEVICES
		srun -C avx512 -N3 printenv SLURMD_NODENAME | sort | xargs`)
	const want = "batch* cpu[01-03] 64 128000 avx512 2-00:00:00\ngpu gpu[1-2] 32 524288 (null) infinite\n" +
		"0,1\n0,1\ncpu01 cpu02 cpu03"
	if r.Stdout != want || !strings.Contains(r.Stderr, "left out mail_command, prolog, epilog") {
		t.Error(r)
	}
	requireNothingLeft(t, root)
}

func TestWithoutRootABriefPeakOverTheLimitEndsAJob(t *testing.T) {
	t.Parallel()
	r := inSandbox(bareHost(t).As(4001), "--nodes 1", `
		peak='dd if=/dev/zero of=/dev/null bs=100M count=1 status=none'
		sbatch -Q --wait -J script --mem=50M --wrap "$peak; true"
		srun -J srun --mem=50M $peak || echo failed
		sbatch -Q --wait -J step --mem=500M --wrap "srun --mem=50M $peak"
		sbatch -Q --wait -J within --mem=200M --wrap "$peak"
		until [ -z "$(squeue -h)" ]; do sleep 0.05; done
		sacct -nXP -o JobName,State
		skerry why 1 | grep -c "limit of 50M; raise --mem"`)
	if r.Stdout != "failed\nscript|OUT_OF_MEMORY\nsrun|OUT_OF_MEMORY\nstep|OUT_OF_MEMORY\nwithin|COMPLETED\n1" {
		t.Error(r)
	}
}
