package topology

import (
	"slices"
	"testing"
)

func TestATypeMatchesWholeWordsThatMayRunTogether(t *testing.T) {
	card := GPU{Model: "nvidia_geforce_rtx_4090"}
	for gpuType, want := range map[string]bool{
		"": true, "4090": true, "rtx4090": true, "RTX 4090": true, "rtx-4090": true, "geforcertx4090": true,
		"rtx409": false, "tx4090": false, "rtx4090ti": false, "nvidia_4090": false, "_": false,
	} {
		if got := card.Is(gpuType); got != want {
			t.Errorf("%q: got %t", gpuType, got)
		}
	}
}

func TestBuiltInGraphicsAndCardsWithoutAFileAreWithheld(t *testing.T) {
	const (
		known    = AMDDriverDir + "/0000:11:00.0/"
		other    = AMDDriverDir + "/0000:12:00.0/"
		discrete = AMDDriverDir + "/0000:13:00.0/"
	)
	machine := detectGPUs(fixture(map[string]string{
		"proc/driver/nvidia/gpus/0000:01:00.0/information": "Model: NVIDIA GeForce RTX 4090\nDevice Minor: 0",

		known + "drm/renderD128/dev": "", known + "device": "0x164e",
		other + "drm/renderD129/dev": "", other + "hwmon/hwmon2/in1_input": "900",
		discrete + "drm/renderD130/dev": "", discrete + "hwmon/hwmon3/in0_input": "900",
		"dev/dri/renderD128": "", "dev/dri/renderD129": "", "dev/dri/renderD130": "", "dev/kfd": "",
	}))
	var reasons []Withholding
	for _, withheld := range machine.Withheld {
		reasons = append(reasons, withheld.Reason)
	}
	if !slices.Equal(reasons, []Withholding{NoDeviceFile, BuiltIn, BuiltIn}) || len(machine.GPUs) != 1 {
		t.Fatalf("got %+v", machine)
	}
	listed, err := offerGPUs(machine, Overrides{GPUs: []string{"Strix Halo:/dev/dri/renderD129"}})
	if err != nil || listed[0].Vendor != AMD || listed[0].Model != "strix_halo" {
		t.Errorf("listing a built-in GPU offers %+v: %v", listed, err)
	}
}

func TestSettingsDecideSizesAndSharing(t *testing.T) {
	machine := Machine{
		GPUs:     []GPU{{Path: "/a", Model: "a100", Memory: 40 * GiB}, {Path: "/b", Model: "a100-80gb"}},
		Withheld: []WithheldGPU{{GPU: GPU{Path: "/mig"}, Reason: InMIGMode}},
	}
	sizes := []TypeMemory{{"a100", 39 * GiB}, {"a100-80gb", 80 * GiB}}
	gpus, _ := offerGPUs(machine, Overrides{GPUs: []string{"/a", "/mig", "/b", "/c"}, GPUMemory: sizes, Pretend: true})
	want := []GPU{
		{Path: "/a", Model: "a100", Memory: 39 * GiB},
		{Path: "/b", Model: "a100-80gb", Memory: 80 * GiB, WholeOnly: Unreadable},
		{Path: "/c", NUMA: UnknownNUMA, Memory: PretendGPUMemory, Pretend: true},
	}
	if !slices.Equal(gpus, want) {
		t.Errorf("got %+v, want %+v", gpus, want)
	}
	gpus, _ = offerGPUs(machine, Overrides{GPUSharing: new(false)})
	if gpus[0].Shareable() || !machine.GPUs[0].Shareable() {
		t.Errorf("with sharing off, got %+v of %+v", gpus, machine.GPUs)
	}
}

func TestAMachineRecallsWhatItsToolHasNotSaidYet(t *testing.T) {
	first := GPU{Path: "/dev/nvidia0", Vendor: NVIDIA, Address: "0000:01:00.0"}
	second := GPU{Path: "/dev/nvidia1", Vendor: NVIDIA, Address: "0000:02:00.0"}
	read := first
	read.UUID = "GPU-a"
	read.Memory = 24 * GiB
	earlier := Machine{GPUs: []GPU{read}, Withheld: []WithheldGPU{{GPU: second, Reason: InMIGMode}}}
	got := Machine{GPUs: []GPU{first, second}}.Recalling(earlier)
	if !slices.Equal(got.GPUs, earlier.GPUs) || !slices.Equal(got.Withheld, earlier.Withheld) {
		t.Errorf("got %+v, want %+v", got, earlier)
	}
	replaced := first
	replaced.UUID = "GPU-new"
	if got := (Machine{GPUs: []GPU{replaced}}).Recalling(earlier); got.GPUs[0] != replaced {
		t.Errorf("another card in the same slot is taken for %+v", got.GPUs[0])
	}
}
