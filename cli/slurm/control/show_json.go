package control

// This file is "scontrol --json show". As in Slurm, a name that matches nothing gives an empty list, and no error.

import (
	"fmt"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/document"
	"skerry/cli/slurm/parse"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// showQueue returns the function that shows the jobs with the given ids: as text, or with --json as a document.
func (s *scontrol) showQueue(
	asText func(ids string) error, write func(document.Queue, *command.Invocation, *document.Writer) error,
) func(ids string) error {
	if !s.json {
		return asText
	}
	return func(ids string) error {
		refs, err := job.ParseRefs(ids)
		if err != nil {
			return query.ErrUnknownJob
		}
		queue := document.Queue{Filter: api.JobFilter{Refs: refs}}
		return query.LoadError("jobs", write(queue, s.inv, document.ForCommand(s.inv)))
	}
}

// showCluster is withCluster for a part that also has a document.
func (s *scontrol) showCluster(
	noun string,
	asText func(shownCluster, string) error,
	write func(document.Cluster, *document.Writer, []string) error,
) func(list string) error {
	if !s.json {
		return s.withCluster(noun, asText)
	}
	return s.withCluster(noun, func(cluster shownCluster, list string) (err error) {
		names := parse.SplitList(list)
		if noun == "node" {
			names, err = topology.Expand(list)
			if err != nil {
				return err
			}
		}
		loaded := document.Cluster{ClusterView: cluster.ClusterView, Formatter: cluster.formatter}
		return write(loaded, document.ForCommand(s.inv), names)
	})
}

// textOnly refuses --json for what has no document, where Slurm would print text to a program that expects JSON.
func (s *scontrol) textOnly(show func(string) error) func(string) error {
	if !s.json {
		return show
	}
	return func(string) error {
		const kinds = "job, step, node, partition, reservation and licenses"
		return fmt.Errorf("--json shows only %s; leave it out", kinds)
	}
}
