package slurm

import (
	"fmt"

	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// spellingOf knows the nodes that have joined, and those that the settings name, which may have yet to.
func spellingOf(cluster *api.ClusterView) topology.Spelling {
	var names []string
	for i := range cluster.Nodes {
		names = append(names, cluster.Nodes[i].Name)
	}
	joined := topology.NewSpelling(names)
	return topology.NewSpelling(append(joined.Respell(cluster.Settings.NamedNodes()), names...))
}

// spellNodes writes names as the nodes do, since the cluster compares them exactly. An empty list costs no call.
func (c *call) spellNodes(names []string) ([]string, error) {
	if len(names) == 0 {
		return names, nil
	}
	cluster, err := c.loadCluster()
	if err != nil {
		return nil, err
	}
	return spellingOf(&cluster).Respell(names), nil
}

// knownNodes is spellNodes where a misspelt name would otherwise do nothing in silence.
func (c *call) knownNodes(option string, names []string) ([]string, error) {
	if len(names) == 0 {
		return names, nil
	}
	cluster, err := c.loadCluster()
	if err != nil {
		return nil, err
	}
	spelling := spellingOf(&cluster)
	return spelling.Respell(names), checkKnown(spelling, option, names)
}

func checkKnown(spelling topology.Spelling, option string, names []string) error {
	for _, name := range names {
		if _, found := spelling.Find(name); !found {
			return fmt.Errorf("%s: Invalid node name specified: there is no node %s; sinfo -N lists them", option, name)
		}
	}
	return nil
}

// spellShape respells the nodes that a job asks for or stays off.
func (c *call) spellShape(s *job.Shape) error {
	if len(s.Nodes)+len(s.Exclude) == 0 {
		return nil
	}
	cluster, err := api.Cluster.Do(c.ctx, c.client, api.None{})
	if err != nil {
		return contactError(err)
	}
	spelling := spellingOf(&cluster)
	respellShape(s, spelling)
	return checkKnown(spelling, "--exclude", s.Exclude)
}

// spellStep respells the nodes of a step. In its own job it needs no call, and so cannot fail for lack of a leader.
func (c *call) spellStep(s *job.Shape, of job.Ref) error {
	if len(s.Nodes)+len(s.Exclude) == 0 {
		return nil
	}
	if c.getenv("SLURM_JOB_ID") != of.String() {
		return c.spellShape(s)
	}
	names, _ := topology.Expand(c.getenv("SLURM_JOB_NODELIST")) // Without them, exact names still work.
	respellShape(s, topology.NewSpelling(names))
	return nil
}

func respellShape(s *job.Shape, spelling topology.Spelling) {
	s.Nodes = distinct(spelling.Respell(s.Nodes))
	s.Exclude = spelling.Respell(s.Exclude)
	s.Layout.Hosts = spelling.Respell(s.Layout.Hosts)
}
