package gpuwatch

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/topology"
)

// rig is a watcher of two NVIDIA cards, whose node offers what it is told. Processes from 1000 up do not exist.
type rig struct {
	*watcher
	t        *testing.T
	machine  topology.Machine
	statuses []contract.GPUStatus
	owners   contract.GPUOwners
	err      error
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, machine: topology.Machine{GPUs: []topology.GPU{
		{Path: "/dev/nvidia0", Vendor: "nvidia", Address: "0000:00:09.0"},
		{Path: "/dev/nvidia1", Vendor: "nvidia", Address: "0000:83:00.0"},
	}}}
	r.watcher = newWatcher(r, r.machine, func(pid int) (string, bool) {
		if pid >= 1000 {
			return "", false
		}
		return "ann", true
	})
	return r
}

func (r *rig) Offered() []topology.GPU                   { return r.machine.GPUs }
func (r *rig) HasGPUJobs() bool                          { return len(r.owners.Holds) > 0 }
func (r *rig) SetMachine(machine topology.Machine)       { r.machine = machine }
func (r *rig) SetStatuses(statuses []contract.GPUStatus) { r.statuses = statuses }
func (r *rig) FirstRead()                                {}

func (r *rig) Observe(context.Context, []contract.GPUReading) (contract.GPUOwners, error) {
	return r.owners, r.err
}

// answer has nvidia-smi answer as toolOf does.
func (r *rig) answer(answers ...string) {
	r.take(r.t.Context(), time.Time{}, answer{from: r.nvidia, report: readWith(r.t, toolOf(answers...))})
}

func (r *rig) holdFirstCard() {
	use := contract.RunOnGPU{Run: job.Run{Job: 1}, Idle: time.Minute}
	r.owners.Holds = []contract.GPUHold{{Card: r.statuses[0].Card, Use: use}}
}

func TestSizesAndModesStandWhileTheToolFails(t *testing.T) {
	r := newRig(t)
	r.answer("--query-gpu", busyH100+h200WithMIG)
	r.answer("", "!Failed to initialize NVML: Unknown Error")
	gpus := r.machine.GPUs
	if len(gpus) != 1 || !gpus[0].Shareable() || gpus[0].UUID != "GPU-a" {
		t.Fatalf("it offers %+v", gpus)
	}
	if withheld := r.machine.Withheld; len(withheld) != 1 || withheld[0].Reason != topology.InMIGMode {
		t.Errorf("it withholds %+v", withheld)
	}
	if status := r.statuses[0]; status.Read || status.Fault != "" || !strings.Contains(status.Unread, "NVML") {
		t.Errorf("the status is %+v", status)
	}
	r.answer("--query-gpu", busyH100+strings.Replace(h200WithMIG, "Enabled", "Disabled", 1))
	if len(r.machine.GPUs) != 2 || r.statuses[0].Unread != "" {
		t.Errorf("afterwards it offers %+v, with %+v", r.machine.GPUs, r.statuses)
	}
}

func TestACardOffersSharesOnlyIfItsProcessesCanBeMeasured(t *testing.T) {
	exclusive := strings.Replace(busyH100, "Default", "Exclusive_Process", 1)
	unified := strings.Replace(busyH100, "81559", "[N/A]", 1)
	for name, c := range map[string]struct {
		card, processes string
		want            topology.WholeOnly
	}{
		"readable":    {busyH100, "GPU-a, 7, 100\nGPU-a, 8, [N/A]\n", ""},
		"no figures":  {busyH100, "GPU-a, 7, [N/A]\n", topology.Unreadable},
		"no list":     {busyH100, "!Not Supported", topology.Unreadable},
		"no size":     {unified, "", topology.Unreadable},
		"one process": {exclusive, "", topology.OneProcess},
	} {
		r := newRig(t)
		r.answer("--query-gpu", c.card, "used_memory", c.processes)
		if got := r.machine.GPUs[0].WholeOnly; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOutsidersAreNeitherJobsNorTheDesktop(t *testing.T) {
	r := newRig(t)
	answers := []string{
		"--query-gpu", busyH100,
		"used_memory", "GPU-a, 7, 100\nGPU-a, 8, 25\nGPU-a, 9, 3000\nGPU-a, 1000, 50\n",
		"process_name", "7, python\n8, /usr/bin/kwin_wayland\n9, ./gpu_burn\n",
	}
	r.answer(answers...)
	r.holdFirstCard()
	r.owners.PIDs = []int{7}
	r.answer(answers...)
	status := r.statuses[0]
	want := contract.GPUProcess{PID: 9, Name: "gpu_burn", User: "ann", Memory: 3000 * topology.MiB}
	if len(status.Outsiders) != 2 || status.Outsiders[0] != want || status.OutsideMemory != 3050*topology.MiB {
		t.Errorf("got %+v", status)
	}
	if status.IdleTime(job.Run{Job: 1}) != time.Minute || status.Unread != "" {
		t.Errorf("got %+v", status)
	}
	r.err = errors.New("an old supervisor")
	r.answer(answers...)
	if status := r.statuses[0]; len(status.Outsiders) > 0 {
		t.Errorf("while a supervisor cannot tell, got %+v", status)
	}
}

func TestProcessesOfAnotherNamespaceCloseACardToShares(t *testing.T) {
	r := newRig(t)
	answers := []string{"--query-gpu", busyH100, "used_memory", "GPU-a, 1000, 50\n"}
	r.answer(answers...)
	if status := r.statuses[0]; status.OutsideMemory != 0 {
		t.Errorf("a process that may just have ended gives %+v", status)
	}
	r.holdFirstCard()
	r.answer(answers...)
	if status := r.statuses[0]; !strings.Contains(status.Unread, "container") {
		t.Errorf("got %+v", status)
	}
}

func TestAHungSourceIsNotReadAgainAndDelaysNoOther(t *testing.T) {
	r := newRig(t)
	r.answer("--query-gpu", busyH100)
	release := make(chan struct{})
	defer close(release)
	r.nvidia.read = func(context.Context, []topology.GPU) report {
		<-release
		return report{}
	}
	r.amd.answered = true
	r.kernel.read = func(context.Context, []topology.GPU) report {
		return report{cards: []card{{gpu: topology.GPU{Address: "0000:83:00.0"}, fault: "off the bus"}}}
	}
	start := time.Unix(1, 0)
	for _, now := range []time.Time{start, start.Add(readTimeout)} {
		r.tick(t.Context(), now)
		r.take(t.Context(), now, <-r.answers)
	}
	if !r.nvidia.began.Equal(start) || r.statuses[0].Unread != "nvidia-smi does not answer" {
		t.Errorf("the read began at %v, and the status is %+v", r.nvidia.began, r.statuses[0])
	}
	if r.statuses[0].Fault != "" || r.statuses[1].Fault != "off the bus" {
		t.Errorf("got %+v", r.statuses)
	}
}
