package integration

// These tests have dummy devices, the files that NVIDIA's driver would have in /proc, and the stand-in for nvidia-smi
// that is among the examples.

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
)

// fakeNVIDIA shows a host a driver, in its own mount namespace, and defines `card INDEX MIB MIG NAME`.
const fakeNVIDIA = `
mkdir /run/dev; mount -t tmpfs -o mode=755 tmpfs /run/dev
cp -a /dev/{null,zero,urandom,fd} /run/dev; mount --move /run/dev /dev
mount -t tmpfs tmpfs /proc/driver; mkdir -m 777 /run/gpus
card() {
	mkdir -p /proc/driver/nvidia/gpus/0000:a$1:00.0
	printf 'Model: %s\nDevice Minor: %d\n' "$4" $1 >/proc/driver/nvidia/gpus/0000:a$1:00.0/information
	mknod -m 666 /dev/nvidia$1 c 195 $1
	echo "00000000:A$1:00.0,$2,$3,$4" >>/run/gpus/cards
}
`

const (
	oneA100     = "card 0 81920 Disabled 'NVIDIA A100-SXM4-80GB'\n"
	another4090 = "card 1 24564 '[N/A]' 'NVIDIA GeForce RTX 4090'\n"
)

// gpuLab makes a cluster whose first host has some cards. It leaves the daemons to be started.
func gpuLab(t *testing.T, options lab.Options, cards string) *lab.Cluster {
	options.Unstarted = true
	c := lab.Start(t, options)
	standIn, err := os.ReadFile("../examples/pretend-gpus/nvidia-smi")
	if err != nil {
		t.Fatal(err)
	}
	c.Env = append(c.Env, "PRETEND_GPUS=/run/gpus")
	c.Write("bin/nvidia-smi", string(standIn))
	c.Host("n1").Must(fakeNVIDIA + cards)
	return c
}

func startGPULab(t *testing.T, options lab.Options, cards string) *lab.Cluster {
	c := gpuLab(t, options, cards)
	c.StartDaemons()
	c.AwaitIdle()
	c.Host("n1").ComesToSay("skerry status", " of 80G")
	return c
}

func TestAJobOverItsShareIsStoppedAndItsNeighbourRunsOnThroughAFailover(t *testing.T) {
	t.Parallel()
	c := startGPULab(t, lab.Options{Hosts: lab.Names(3), Tables: "[web]\nlisten = \"127.0.0.1:8080\""}, oneA100)
	ann := c.Host("n1").As(4001)
	bob := c.Host("n2").As(4002)
	steady := ann.Submit("--gpu-mem=8G -o steady.out --wrap 'echo $SKERRY_GPU_MEM; srun nvidia-smi --use 6144 40'")
	greedy := bob.Submit("--gres=shard:4 -o greedy.out --wrap 'gate grow; nvidia-smi --use 5120'")
	whole := bob.Submit("--gpus=1 --wrap true")
	ann.Reaches(greedy, "RUNNING")
	ann.ComesToSay("skerry show "+steady, "10% of nvidia_a100-sxm4-80gb", "a peak of 6G of 8G")
	ann.Says("skerry status", "shared  68G of 80G")

	leader := c.AwaitLeader("n1", 3).Leader
	c.Signal(leader, syscall.SIGKILL)
	c.StartDaemon(leader)
	bob.Must("touch grow")
	bob.Reaches(greedy, "OUT_OF_MEMORY")
	bob.Says("skerry why "+greedy, "it used 5G of GPU memory, against a share of 4G")
	bob.Says("cat greedy.out", "went over its share")
	bob.Says("skerry show "+greedy, "--gpu-mem=8G")
	bob.Prints(fmt.Sprintf("squeue -h -o %%T -j %s,%s | sort", steady, whole), "PENDING\nRUNNING")
	bob.ComesToSay("curl -s localhost:8080/metrics", `model="nvidia_a100-sxm4-80gb",job_id="`+steady+`"} 0.4`)
	bob.Says("curl -s localhost:8080/ localhost:8080/jobs/"+steady, "GPUs in use", "a peak of 6G of 8G")

	ann.Must("scancel " + steady)
	ann.Reaches(whole, "COMPLETED")
	ann.Prints("head -1 steady.out", "8192")
	ann.Says("skerry usage", "GPU LOAD", "6G  nvidia_a100-sxm4-80gb")
}

func TestAProcessOutsideJobsIsNamedAndAvoided(t *testing.T) {
	t.Parallel()
	c := startGPULab(t, lab.Options{Hosts: lab.Names(1)}, oneA100+another4090)
	h := c.Host("n1").As(4001)
	const card = "srun %s printenv SLURM_JOB_GPUS"
	h.Prints(fmt.Sprintf(card, "--gpus=1"), "1")
	h.Prints(fmt.Sprintf(card, "--gpus=1 --gpu-mem=30G"), "0")
	h.Prints(fmt.Sprintf(card, "--gres=gpu:rtx4090:1"), "1")
	h.Prints("srun --gpu-mem=1500M printenv SLURM_SHARDS_ON_NODE", "2")
	h.Prints("SLURM_SHARDS_ON_NODE=2 srun --gpus=1 sh -c 'echo ${SLURM_SHARDS_ON_NODE-unset}'", "unset")
	h.Refuses("sbatch --gpu-mem=100G --wrap true", "80G")

	outsider := c.Host("n1").As(4002).Command("nvidia-smi", "--use", "20480", "100", "1")
	if err := outsider.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = outsider.Process.Kill() // It ends in no other way.
		_ = outsider.Wait()
	}()
	h.ComesToSay("skerry status", "GPU 1 is used outside any job by train", "20G")
	h.Prints(fmt.Sprintf(card, "--gpus=1"), "0")
	h.Prints(fmt.Sprintf(card, "--gpu-mem=8G"), "0")
	h.Prints(fmt.Sprintf(card, "--gpu-mem=2G"), "1")
}

func TestALostCardIsDrainedAloneAndOneInMIGModeIsNotOffered(t *testing.T) {
	t.Parallel()
	c := startGPULab(t, lab.Options{Hosts: lab.Names(1)}, oneA100+another4090+"card 2 81559 Enabled 'NVIDIA H100'")
	h := c.Host("n1")
	h.ComesToSay("skerry status", "the nvidia_h100 at 0000:a2:00.0 is not offered, since it is in MIG mode")
	h.Refuses("sbatch --gpus=h100:1 --wrap true", "h100")

	h.Must(`sed -i 's,\[N/A\],lost,' /run/gpus/cards`)
	h.ComesToSay("skerry status", "GPU 1 is out of service, drained by skerry: it stopped answering: Unknown Error")
	h.As(4001).Prints("srun --gpus=1 printenv SLURM_JOB_GPUS", "0")
}

func TestAJobThatLeavesItsGPUIdleIsWarnedAndThenEnded(t *testing.T) {
	t.Parallel()
	options := lab.Options{Hosts: lab.Names(1), Tables: "[partitions.main]\ngpu_idle_limit = \"6s\""}
	h := startGPULab(t, options, oneA100).Host("n1").As(4001)
	busy := h.Submit("--gpu-mem=8G --wrap 'nvidia-smi --use 1000 50'")
	idle := h.Submit("--gpu-mem=8G -o idle.out --wrap 'sleep 1000'")
	h.Reaches(idle, "CANCELLED")
	h.Says("cat idle.out", "will be ended if it leaves them so", "left its GPUs idle for 0:06")
	h.Prints("squeue -h -o %T -j "+busy, "RUNNING")
}

func TestAHungToolDelaysNoJob(t *testing.T) {
	t.Parallel()
	c := gpuLab(t, lab.Options{Hosts: lab.Names(1)}, oneA100)
	c.Write("bin/nvidia-smi", "#!/bin/sh\nexec sleep 1000\n")
	c.StartDaemons()
	c.AwaitIdle()
	h := c.Host("n1").As(4001)
	h.Prints("srun --gpus=1 printenv CUDA_VISIBLE_DEVICES", "0")
	h.ComesToSay("skerry status", "no shares of GPU 0: its memory cannot be read by process")
	h.Refuses("sbatch --gpu-mem=8G --wrap true", "share")
}

func TestAJobIsKeptOffACardWhoseDeviceFileComesLater(t *testing.T) {
	t.Parallel()
	c := gpuLab(t, lab.Options{Hosts: lab.Names(1)}, oneA100+"rm /dev/nvidia0")
	c.StartDaemons()
	c.AwaitIdle()
	root := c.Host("n1")
	root.ComesToSay("skerry status", "is not offered, since /dev/nvidia0 does not exist")
	id := root.As(4001).Submit("-o out --wrap 'gate made; cat /dev/nvidia0'")
	root.Reaches(id, "RUNNING")
	root.Must("mknod -m 666 /dev/nvidia0 c 195 0; touch made")
	root.Reaches(id, "FAILED")
	root.Says("cat out", "Operation not permitted")
	root.ComesToSay("skerry status", "80G of 80G")
}

func TestAJobJoinsItsNodesGroupForGPUs(t *testing.T) {
	t.Parallel()
	c := gpuLab(t, lab.Options{Hosts: lab.Names(2)}, oneA100+"chown :902 /dev/nvidia0; chmod 660 /dev/nvidia0")
	for host, id := range map[string]int{"n1": 902, "n2": 901} {
		c.Host(host).Must(fmt.Sprintf("echo cards:x:%d: >/run/group; mount --bind /run/group /etc/group", id))
	}
	c.StartDaemons()
	c.AwaitIdle()
	if groups := c.Host("n2").As(4001, 901).Must("srun --gpus=1 id -G"); !strings.Contains(groups, "902") {
		t.Errorf("a member has the groups %s", groups)
	}
	if groups := c.Host("n2").As(4002).Must("srun --gpus=1 id -G"); strings.Contains(groups, "902") {
		t.Errorf("another user has the groups %s", groups)
	}
}

func TestCountedDevicesAndLicencesWaitAndSayWhy(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{
		Hosts:  lab.Names(2),
		Tables: "[[nodes]]\nnames = \"n2\"\nresources = { fpga = 1 }\n[licenses]\nmatlab = 2",
	})
	ann := c.Host("n1").As(4001)
	bob := c.Host("n2").As(4002)
	first := ann.Submit("--gres=fpga:1 -L matlab:2 -o out --wrap 'echo $SLURM_JOB_LICENSES; gate go'")
	ann.Reaches(first, "RUNNING")
	forDevice := bob.Submit("--gres=fpga --wrap true")
	forLicence := bob.Submit("-L matlab --wrap true")
	bob.ComesToSay("skerry why "+forDevice, "fpga")
	bob.ComesToSay("skerry why "+forLicence, "(Licenses)", "matlab")
	bob.Refuses("sbatch -L matlab:3 --wrap true", "matlab")
	bob.Refuses("sbatch -L maple --wrap true", "Invalid license specification", "matlab")
	bob.Refuses("sbatch --gres=tpu:1 --wrap true", "Invalid generic resource (gres) specification", "fpga")
	ann.Must("touch go")
	bob.Reaches(forDevice, "COMPLETED")
	bob.Reaches(forLicence, "COMPLETED")
	ann.Prints("cat out", "matlab:2")
}

// The check for real hardware must not rot while there is none, so it runs on the stand-ins too.
func TestTheCheckForRealGPUsPassesOnStandIns(t *testing.T) {
	t.Parallel()
	c := gpuLab(t, lab.Options{Hosts: lab.Names(1)}, oneA100)
	script, err := os.ReadFile("../scripts/test-gpu")
	if err != nil {
		t.Fatal(err)
	}
	c.Write("bin/test-gpu", string(script))
	c.Host("n1").Says("USE_GPU='nvidia-smi --use' test-gpu $(command -v skerry)", "All checks passed")
}
