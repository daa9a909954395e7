package integration

import (
	"fmt"
	"runtime"
	"testing"

	"skerry/integration/lab"
	"skerry/topology"
)

// The devices are dummies: no driver has their major number, so one that the filter allows opens with ENXIO.
func TestAJobSeesOnlyItsOwnGPUs(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{
		Hosts:     lab.Names(1),
		Unstarted: true,
		Nodes:     `gpus = ["v100:/run/gpu0", "a100:/run/gpu1", "a100:/run/gpu2"]`,
	})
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
		"-n2 --gpus-per-task=a100:1 --wrap 'srun look | sort'": "opens=12 cuda=0 job=1,2 count=2\n" +
			"opens=12 cuda=1 job=1,2 count=2",
		"--gres=gpu:a100:2 --wrap 'srun --gres=gpu:1 look'": "opens=1 cuda=0 job=1,2 count=1",
	} {
		h.Prints("CUDA_VISIBLE_DEVICES=7 sbatch -QW -o out "+args+"; cat out", want)
	}
	h.Refuses("sbatch --gres=gpu:h100:1 --wrap true", "h100")
}

// fakeDrivers shows a host what the drivers of two NVIDIA GPUs and one of AMD's would, in its own mount namespace.
// The second NVIDIA GPU is in the last NUMA domain.
const fakeDrivers = `
mkdir /run/dev; mount -t tmpfs -o mode=755 tmpfs /run/dev; cp -a /dev/{null,zero,urandom,fd} /run/dev; ` +
	`mount --move /run/dev /dev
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
	h.Prints("sbatch -QW -o out --gres=gpu:a100:1 -c1 --wrap look; cat out domain",
		fmt.Sprint("/dev/nvidia1 cuda=0 rocr=\nnode", last))
}
