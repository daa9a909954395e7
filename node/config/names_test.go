package config

import "testing"

const mixedCase = `
[[nodes]]
names = "gpu3"
cpus = 0
[[nodes]]
names = "lgoin"
cpus = 0
[islands]
east = "GPU3.lab.org,N1"
west = "w[1-2]"
[partitions.main]
nodes = "gpu3,N1,n2"
`

func TestNamesMatchInAnyCase(t *testing.T) {
	s := mustParse(t, mixedCase).Settings
	equal(t, "table", s.Node("GPU3").Overrides.CPUs, new(0))
	equal(t, "exact table", s.NodeInFormat1("GPU3").Overrides.CPUs == nil, true)
	island, _ := s.Locate("n1")
	equal(t, "island", island, "east")
	island, _ = s.LocateInFormat1("n1")
	equal(t, "exact island", island, "")
	equal(t, "partition", s.PolicyFor([]string{"GPU3", "n1"}).Partitions[0].Nodes, []string{"GPU3", "n1", "n2"})
	equal(t, "the settings' own partition", s.Policy.Partitions[0].Nodes, []string{"gpu3", "N1", "n2"})
}

func TestTablesThatMatchNoNodeAreNamed(t *testing.T) {
	s := mustParse(t, mixedCase).Settings
	equal(t, "unmatched", s.Unmatched([]string{"GPU3", "n1", "login"}), []string{
		`[[nodes]] table 2, for "lgoin", matches no node`, `the island west, for "w[1-2]", matches no node`,
	})
}
