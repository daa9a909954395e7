package gpuwatch

import (
	"context"
	"errors"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"skerry/launch/contract"
	"skerry/topology"
)

// The values in these rows are those of real cards, from the captures that utkuozdemir/nvidia_gpu_exporter publishes.
const (
	busyH100    = "00000000:00:09.0, GPU-a, 81559, 19818, 100, Disabled, Default, NVIDIA H100 80GB HBM3\n"
	h200WithMIG = "00000000:83:00.0, GPU-b, 143771, 55, [N/A], Enabled, Default, NVIDIA H200\n"
	desktop4080 = "00000000:0C:00.0, GPU-c, 16376, 596, 0, [N/A], Default, NVIDIA GeForce RTX 4080 SUPER\n"
)

var errExit = errors.New("exit status 15")

func TestRowsOfRealCardsAreRead(t *testing.T) {
	cards := parseCards("WARNING: infoROM is corrupted at gpu 0000:00:09.0\n"+busyH100+h200WithMIG+desktop4080,
		fieldLists[0])
	nvidia := func(address, uuid, model string, mebibytes topology.Bytes) topology.GPU {
		return topology.GPU{
			Vendor: "nvidia", Address: address, UUID: uuid, Model: model, Memory: mebibytes * topology.MiB, NUMA: -1,
		}
	}
	want := []card{
		{
			gpu:  nvidia("0000:00:09.0", "GPU-a", "nvidia_h100_80gb_hbm3", 81559),
			used: 19818 * topology.MiB, load: new(100),
		},
		{gpu: nvidia("0000:83:00.0", "GPU-b", "nvidia_h200", 143771), used: 55 * topology.MiB, inMIGMode: true},
		{
			gpu:  nvidia("0000:0c:00.0", "GPU-c", "nvidia_geforce_rtx_4080_super", 16376),
			used: 596 * topology.MiB, load: new(0),
		},
	}
	if !reflect.DeepEqual(cards, want) {
		t.Errorf("got %+v, want %+v", cards, want)
	}
}

func TestEachWayOfSayingThatACardIsLost(t *testing.T) {
	const handle = "Unable to determine the device handle for GPU"
	for output, want := range map[string]string{
		handle + " 0000:0B:00.0: Unknown Error":                                     "Unknown Error",
		handle + "0000:0B:00.0: Unknown Error":                                      "Unknown Error",
		handle + "1: 0000:0B:00.0: GPU is lost.  Reboot the system to recover this": "GPU is lost",
		"00000000:0B:00.0, GPU-a, 8192, [GPU is lost], [GPU is lost], [N/A], x, y":  "GPU is lost",
		"00000000:0B:00.0, GPU-a, 8192, 1, [GPU requires reset], [N/A], x, y":       "GPU requires reset",
		"00000000:0B:00.0, GPU-a, 8192, 1, [Unknown Error], [N/A], x, y":            "",
	} {
		cards := parseCards(output, fieldLists[0])
		if len(cards) != 1 || cards[0].gpu.Address != "0000:0b:00.0" || cards[0].fault != want {
			t.Errorf("%q: got %+v, want the fault %q", output, cards, want)
		}
	}
}

// toolOf answers by the first of its patterns that the arguments contain. An answer that begins with "!" is a failure.
func toolOf(answers ...string) tool {
	return func(_ context.Context, args ...string) (string, error) {
		for pair := range slices.Chunk(answers, 2) {
			if strings.Contains(strings.Join(args, " "), pair[0]) {
				if output, fails := strings.CutPrefix(pair[1], "!"); fails {
					return output, errExit
				}
				return pair[1], nil
			}
		}
		return "", nil
	}
}

func readWith(t *testing.T, run tool, expected ...topology.GPU) report {
	return (&nvidiaReader{run: run}).read(t.Context(), expected)
}

func TestALostCardHidesNoOther(t *testing.T) {
	const lost = "!Unable to determine the device handle for GPU0000:0B:00.0: Unknown Error"
	found := readWith(t, toolOf(
		"used_memory --format=csv,noheader,nounits -i 0000:00:09.0", "GPU-a, 7, 2566\n",
		"-i 0000:00:09.0", busyH100,
		"", lost,
	), topology.GPU{Address: "0000:00:09.0"}, topology.GPU{Address: "0000:0b:00.0"})
	sound := found.find(topology.GPU{UUID: "GPU-a"})
	if len(found.cards) != 2 || found.cards[0].fault == "" || sound == nil || len(sound.processes) != 1 {
		t.Errorf("got %+v", found)
	}
}

func TestAnOldDriverIsAskedForLess(t *testing.T) {
	found := readWith(t, toolOf(
		migField, `!Field "mig.mode.current" is not a valid field to query.`,
		"--query-gpu", "00000000:01:00.0, GPU-a, 11441, 0, 0, Tesla K80\n",
	))
	if len(found.cards) != 1 || found.cards[0].gpu.Memory != 11441*topology.MiB || found.failure != "" {
		t.Errorf("got %+v", found)
	}
}

func TestAToolThatFailsAsAWholeBlamesNoCard(t *testing.T) {
	const mismatch = "Failed to initialize NVML: Driver/library version mismatch"
	found := readWith(t, toolOf("", "!"+mismatch+"\nNVML library version: 535.183\n"))
	if len(found.cards) != 0 || found.failure != "nvidia-smi fails: "+mismatch {
		t.Errorf("got %+v", found)
	}
	absent := func(context.Context, ...string) (string, error) { return "", exec.ErrNotFound }
	if found := readWith(t, absent); !found.absent {
		t.Errorf("without the tool, got %+v", found)
	}
}

func TestAProcessesNameForgesNoFigure(t *testing.T) {
	found := readWith(t, toolOf(
		"--query-gpu", busyH100,
		"used_memory", "GPU-a, 7, 2566\nGPU-a, 8, [N/A]\n",
		"process_name", "7, /opt/my env/bin/python\nGPU-a, 9, 70000\n8, /opt/chrome --type=gpu --key=a/secret\n",
	))
	want := []contract.GPUProcess{{PID: 7, Name: "python", Memory: 2566 * topology.MiB}, {PID: 8, Name: "chrome"}}
	if c := found.cards[0]; !slices.Equal(c.processes, want) || !c.unsized {
		t.Errorf("got %+v, want %+v", c, want)
	}
}

func FuzzToolOutput(f *testing.F) {
	f.Add(busyH100 + "GPU-a, 7, 2566\nUnable to determine the device handle for GPU0000:0B:00.0: x")
	f.Fuzz(func(t *testing.T, output string) {
		run := func(context.Context, ...string) (string, error) { return output, errExit }
		for _, c := range readWith(t, run).cards {
			if c.gpu.Memory < 0 || c.gpu.Memory > topology.PiB || c.load != nil && *c.load > 100 {
				t.Errorf("got %+v", c)
			}
		}
	})
}
