package query

import (
	"fmt"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/parse"
	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// The cluster compares node names exactly, but users write them in any case, and with or without a domain. The
// functions in this file respell a user's names as the nodes do. None of them makes a call if there are no names.

// Spelling knows the nodes that have joined, and those that the settings name, which may have yet to join.
func Spelling(cluster *api.ClusterView) topology.Spelling {
	var joined []string
	for i := range cluster.Nodes {
		joined = append(joined, cluster.Nodes[i].Name)
	}
	configured := topology.NewSpelling(joined).Respell(cluster.Settings.NamedNodes())
	return topology.NewSpelling(append(configured, joined...))
}

// RespellNodes respells names, and leaves those that match no node as they are.
func RespellNodes(inv *command.Invocation, names []string) ([]string, error) {
	if len(names) == 0 {
		return names, nil
	}
	cluster, err := Cluster(inv)
	if err != nil {
		return nil, err
	}
	return Spelling(&cluster).Respell(names), nil
}

// RespellKnownNodes is RespellNodes for an option in which a mistyped name would do nothing in silence.
// It refuses a name that matches no node.
func RespellKnownNodes(inv *command.Invocation, optionName string, names []string) ([]string, error) {
	if len(names) == 0 {
		return names, nil
	}
	cluster, err := Cluster(inv)
	if err != nil {
		return nil, err
	}
	spelling := Spelling(&cluster)
	return spelling.Respell(names), checkKnown(spelling, optionName, names)
}

func checkKnown(spelling topology.Spelling, optionName string, names []string) error {
	for _, name := range names {
		if _, found := spelling.Find(name); !found {
			return fmt.Errorf("%s: Invalid node name specified: there is no node %s; sinfo -N lists them",
				optionName, name)
		}
	}
	return nil
}

// RespellShape respells the nodes that a job asks for or stays off. It refuses to stay off a node that does not exist.
// The leader is the one that refuses to run on such a node.
func RespellShape(inv *command.Invocation, shape *job.Shape) error {
	if !namesNodes(shape) {
		return nil
	}
	cluster, err := api.Cluster.Do(inv.Ctx, inv.Client, api.None{})
	if err != nil {
		return ContactError(err)
	}
	spelling := Spelling(&cluster)
	respellShape(shape, spelling)
	return checkKnown(spelling, "--exclude", shape.Exclude)
}

// RespellStepShape is RespellShape for a step of the given job. Inside that job it takes the names from the
// environment, and so cannot fail for lack of a leader.
func RespellStepShape(inv *command.Invocation, shape *job.Shape, ofJob job.Ref) error {
	if !namesNodes(shape) {
		return nil
	}
	if inv.Getenv("SLURM_JOB_ID") != ofJob.String() {
		return RespellShape(inv, shape)
	}
	names, _ := topology.Expand(inv.Getenv("SLURM_JOB_NODELIST")) // Without them, exact names still work.
	respellShape(shape, topology.NewSpelling(names))
	return nil
}

func namesNodes(shape *job.Shape) bool { return len(shape.Nodes) > 0 || len(shape.Exclude) > 0 }

func respellShape(shape *job.Shape, spelling topology.Spelling) {
	shape.Nodes = parse.Distinct(spelling.Respell(shape.Nodes))
	shape.Exclude = spelling.Respell(shape.Exclude)
	shape.Layout.Hosts = spelling.Respell(shape.Layout.Hosts)
}
