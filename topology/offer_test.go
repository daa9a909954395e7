package topology

import (
	"fmt"
	"strings"
	"testing"
)

func twoCores() Machine {
	return Machine{
		Cores: []Core{{Threads: []int{0, 2}}, {Threads: []int{1, 3}}}, Memory: 20 * GiB,
		GPUs: []GPU{{Path: "/dev/nvidia0", Vendor: "nvidia", Model: "tesla_t4"}},
	}
}

func TestOfferCountsCPUsAsSMTSays(t *testing.T) {
	for smt, want := range map[SMT]string{
		"":          "[0][] [2][] [1][] [3][]",
		WholeCores:  "[0 2][] [1 3][]",
		FirstThread: "[0][2] [1][3]",
	} {
		h, err := Offer(twoCores(), Overrides{SMT: smt})
		var cpus []string
		for _, cpu := range h.CPUs {
			cpus = append(cpus, fmt.Sprintf("%v%v", cpu.Threads, cpu.Spare))
		}
		if got := strings.Join(cpus, " "); err != nil || got != want || h.Memory != 19*GiB {
			t.Errorf("smt = %q offers %s and %s (%v), want %s and 19G", smt, got, h.Memory, err, want)
		}
	}
}

func TestOnlyATestMayOfferWhatIsNotThere(t *testing.T) {
	for want, o := range map[string]Overrides{
		"cpus = 5, but the machine has 4": {CPUs: new(5)},
		"but the machine has 20G":         {Memory: new(22 * GiB)},
		"lists /dev/nvidia0 twice":        {GPUs: []string{"/dev/nvidia0", "/dev/nvidia1", "t4:/dev/nvidia0"}},
	} {
		if _, err := Offer(twoCores(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		o.Pretend = true
		if _, err := Offer(twoCores(), o); err != nil {
			t.Errorf("with pretend_hardware: %v", err)
		}
	}
}
