package job

import (
	"fmt"
	"strings"
	"testing"
)

func TestGPUBinding(t *testing.T) {
	gpus := []int{4, 5, 6, 7}
	for text, want := range map[string]string{
		"none":              "[4 5 6 7] [4 5 6 7] [4 5 6 7]",
		"verbose,single:2":  "[4] [4] [5]",
		"per_task:2":        "[4 5] [6 7] [4 5]",
		"map_gpu:3,0":       "[7] [4] [7]",
		"map_gpu:1*2,6":     "[5] [5] [6]",
		"mask_gpu:0x3,c,ff": "[4 5] [6 7] [4 5 6 7]",
	} {
		b, err := ParseGPUBind(text)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(b.Pick(gpus, 0), b.Pick(gpus, 1), b.Pick(gpus, 2)); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	for _, text := range []string{
		"near", "single", "per_task:0", "map_gpu:", "map_gpu:64", "mask_gpu:0", "map_gpu:0*99999",
	} {
		if b, err := ParseGPUBind(text); err == nil {
			t.Errorf("%s was read as %+v", text, b)
		}
	}
}

func TestBindingListsEndAtTheirStatedLimits(t *testing.T) {
	_, gpusAt := ParseGPUBind("map_gpu:0*4096")
	_, cpusAt := ParseCPUBind("map_cpu:0*16384")
	if gpusAt != nil || cpusAt != nil {
		t.Errorf("at the limits: %v and %v", gpusAt, cpusAt)
	}
	_, gpusPast := ParseGPUBind("map_gpu:0*4096,1")
	_, cpusPast := ParseCPUBind("map_cpu:0*16384,1")
	gpusNamed := strings.Contains(fmt.Sprint(gpusPast), "map_gpu is over the limit of 4096")
	cpusNamed := strings.Contains(fmt.Sprint(cpusPast), "map_cpu is over the limit of 16384")
	if !gpusNamed || !cpusNamed {
		t.Errorf("past the limits: %v and %v", gpusPast, cpusPast)
	}
}
