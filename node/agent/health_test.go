package agent

import (
	"strings"
	"testing"

	"skerry/launch/contract"
	"skerry/node/config"
	"skerry/node/protocol"
	"skerry/topology"
)

func TestTheHealthCheckNamesTheFirstFault(t *testing.T) {
	dir := t.TempDir()
	gpus := []topology.GPU{{Path: "/dev/null"}, {Path: dir + "/card"}}
	host := contract.HostSettings{Hardware: topology.Hardware{GPUs: gpus}}
	command := func(script string) protocol.NodeSettings {
		return protocol.NodeSettings{Health: config.Health{Command: script}}
	}
	for _, c := range []struct {
		settings protocol.NodeSettings
		want     string
	}{
		{protocol.NodeSettings{}, ""},
		{protocol.NodeSettings{Host: host}, "GPU 1, " + dir + "/card, is missing"},
		{protocol.NodeSettings{Host: host, OffGPUs: []int{1}}, ""},
		{protocol.NodeSettings{Health: config.Health{Mounts: []string{"/proc", dir}}}, dir + " is not mounted"},
		{command("echo fine"), ""},
		{command("exit 3"), "the health command failed (exit status 3)"},
		{command("echo $SLURMD_NODENAME is hot; echo more; false"), "n1 is hot, says the health command"},
		{command("printf %0999d 0; false"), strings.Repeat("0", maxHealthOutput) + ", says the health command"},
	} {
		if got := checkHealth(t.Context(), "n1", &c.settings, mountProbes{}); got != c.want {
			t.Errorf("%+v gives %q, want %q", c.settings, got, c.want)
		}
	}
}
