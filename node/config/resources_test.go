package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"skerry/job"
	"skerry/topology"
)

func TestResourcesOfLaterTablesAreLaidOverEarlierOnes(t *testing.T) {
	settings := mustParse(t, `
[licenses]
MATLAB = 2
"ansys@server" = 1

[[nodes]]
resources = { fpga = 1, disk = 4 }
gpu_memory = { a100-80gb = "80G", a100 = "40G" }

[[nodes]]
names = "n2"
resources = { FPGA = 3, disk = 0 }
gpu_sharing = false

[partitions.main]
gpu_idle_limit = "2h"
`).Settings
	equal(t, "licences", settings.Policy.Resources,
		job.Quantities{{Resource: "license/ansys@server", Amount: 1}, {Resource: "license/matlab", Amount: 2}})
	equal(t, "the idle limit", settings.Policy.Partitions[0].GPUIdleLimit, 2*time.Hour)
	first := settings.Node("n1").Overrides
	second := settings.Node("n2").Overrides
	equal(t, "n1", first.Counted, []topology.Counted{{Name: "disk", Count: 4}, {Name: "fpga", Count: 1}})
	equal(t, "n2", second.Counted, []topology.Counted{{Name: "fpga", Count: 3}})
	equal(t, "sizes", second.GPUMemory, []topology.TypeMemory{
		{Type: "a100", Memory: 40 * topology.GiB},
		{Type: "a100-80gb", Memory: 80 * topology.GiB},
	})
	equal(t, "sharing on n1", first.GPUSharing, (*bool)(nil))
	equal(t, "sharing on n2", second.GPUSharing, new(false))
}

func TestBadResourcesAreRefusedWithTheirRemedy(t *testing.T) {
	var tooMany, tooManyKinds strings.Builder
	for i := range maxNamedItems + 1 {
		fmt.Fprintf(&tooMany, "l%d = 1\n", i)
		fmt.Fprintf(&tooManyKinds, "[[nodes]]\nresources = { r%d = 1 }\n", i)
	}
	for text, want := range map[string]string{
		"[[nodes]]\nresources = { gpu = 2 }":            "line 2: gpu cannot be a counted resource",
		"[[nodes]]\nresources = { shard = 2 }":          "shard cannot be a counted resource",
		"[[nodes]]\nresources = { fpga = -1 }":          "not a whole number",
		"[[nodes]]\nresources = { fpga = 1, FPGA = 2 }": "given twice",
		"[[nodes]]\nresources = \"fpga:1\"":             "must be a table",
		"[[nodes]]\ngpu_memory = \"80G\"":               "as in gpu_memory = { NAME = VALUE }",
		"[[nodes]]\ngpu_memory = { a100 = 80 }":         `with its unit, such as "80G"`,
		"[licenses]\n\"a:b\" = 1":                       "line 2:",
		"[licenses]\n\"a|b\" = 1":                       "cannot be a licence's name",
		"[partitions.main]\ngpu_idle_limit = 60":        "needs a unit",
		"[licenses]\n" + tooMany.String():               "over the limit of 64",
		tooManyKinds.String():                           "65 kinds",
	} {
		if _, err := Parse("f", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}
