package submit

import (
	"fmt"
	"slices"
	"strings"

	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/job"
	"skerry/topology"
)

// placementOptions say which nodes a job may get, and how its tasks go to them.
func (o *submitOptions) placementOptions() option.Table {
	request := &o.request
	shape := o.shape()
	return option.Table{
		option.Parsed("-p --partition=NAMES $*_PARTITION", &request.Partitions, parse.List,
			"Partitions, any one of which will do."),
		option.Text("--reservation=NAME $*_RESERVATION", &request.Reservation,
			"Run inside this reservation."),
		option.Func("-w --nodelist=HOSTS", option.SetBoth(&o.hosts, &o.hostFile, parseNodeList),
			"Nodes that must be among those used; a file if it holds a slash.").Costly(),
		option.Func("-F --nodefile=FILE", option.SetBoth(&o.hosts, &o.hostFile, parseNodeFile),
			"As --nodelist, from a file.").Costly(),
		option.Parsed("-x --exclude=HOSTS", &shape.Exclude, parse.ExcludedHosts,
			"Nodes to stay off; a file if it holds a slash.").Costly(),
		option.Text("-C --constraint=FEATURES $*_CONSTRAINT", &shape.Constraint,
			"Features that the nodes must have, joined by & and |. With [a|b], all have the same one."),
		option.Parsed("--exclusive[=user|numa] $*_EXCLUSIVE", &shape.Exclusive, parseExclusive,
			"Take whole nodes. With user, share them only with your own jobs; with numa, take whole NUMA domains. "+
				"For a step: --exact and no overlap."),
		option.Parsed("-m --distribution=KIND $*_DISTRIBUTION", &shape.Layout, parseDistribution,
			"How ranks go to nodes: block, cyclic, plane=SIZE or arbitrary. "+
				"With ,pack a step fills its nodes in turn. Parts after a colon are only passed on."),
		option.Flag("--spread-job $*_SPREAD_JOB", &shape.Spread,
			"Use as many nodes as possible."),
		option.Flag("--span-islands $*_SPAN_ISLANDS", &shape.SpanIslands,
			"Allow nodes of several islands. This option is skerry's own."),
		option.Func("--switches=N[@TIME] $*_REQ_SWITCH", o.setSwitches,
			"Use at most N leaf switches, waiting up to TIME for that."),
		option.Parsed("-M --clusters=NAMES --cluster $SLURM_CLUSTERS $*_CLUSTERS", &o.clusters, parse.List,
			"Must be this cluster's name, or all."),
	}
}

// parseNodeList reads a host list or a host file. It also returns the file's path, which the job must not overwrite.
func parseNodeList(text string) (hosts []string, file string, err error) {
	if parse.IsHostFile(text) {
		return parseNodeFile(text)
	}
	hosts, err = topology.Expand(text)
	return hosts, "", err
}

func parseNodeFile(path string) (hosts []string, file string, err error) {
	hosts, err = parse.HostFile(path)
	return hosts, path, err
}

func parseExclusive(text string) (job.Exclusive, error) {
	kind := job.Exclusive(strings.ToLower(text))
	switch kind {
	case "", "1", "yes", "exclusive", job.ExclusiveNode:
		return job.ExclusiveNode, nil
	case "0", "no", "oversubscribe":
		return "", nil
	case job.ExclusiveUser, job.ExclusiveNUMA:
		return kind, nil
	}
	return "", fmt.Errorf("%.40q is not supported; write --exclusive, --exclusive=user or --exclusive=numa", text)
}

// parseDistribution reads "NODES[:SOCKETS[:CORES]][,pack|nopack]", in which "*" stands for a part's default.
func parseDistribution(text string) (layout job.Layout, err error) {
	levels := strings.ToLower(text)
	for _, packing := range []string{",nopack", job.PackSuffix} {
		if before, found := strings.CutSuffix(","+levels, packing); found {
			layout.Suffix = packing
			levels = strings.TrimPrefix(before, ",")
		}
	}
	first, withinNode, hasMore := strings.Cut(levels, ":")
	if hasMore {
		withinNode, err = parseWithinNode(withinNode)
		if err != nil {
			return job.Layout{}, err
		}
		layout.Suffix = ":" + withinNode + layout.Suffix
	}
	if size, found := strings.CutPrefix(first, string(job.Plane)+"="); found {
		layout.Kind = job.Plane
		layout.Plane, err = parse.Count(size)
		return layout, err
	}
	kind := job.LayoutKind(first)
	switch {
	case slices.Contains([]job.LayoutKind{job.Block, job.Cyclic, job.Plane, job.Arbitrary}, kind):
		layout.Kind = kind
	case first == "*":
		layout.Kind = job.Block
	case first == "unknown" || levels == "" && layout.Suffix != "": // These leave the default in place.
	default:
		return layout, fmt.Errorf("%.40q is not a distribution; write block, cyclic, plane=SIZE or arbitrary", text)
	}
	return layout, nil
}

// parseWithinNode checks the order of tasks among sockets and among cores, and spells their defaults out.
func parseWithinNode(text string) (string, error) {
	parts := strings.Split(text, ":")
	inherited := "cyclic"
	for i, part := range parts {
		if part == "*" {
			parts[i] = inherited
		}
		inherited = parts[i]
		if i > 1 || !slices.Contains([]string{"block", "cyclic", "fcyclic"}, parts[i]) {
			return "", fmt.Errorf("%.40q is not an order for sockets and cores; write block, cyclic or fcyclic", text)
		}
	}
	return strings.Join(parts, ":"), nil
}

// setSwitches sets the shape's Switches and, if the value has a time, its SwitchWait.
func (o *submitOptions) setSwitches(text string) (err error) {
	shape := o.shape()
	count, wait, hasWait := strings.Cut(text, "@")
	shape.Switches, err = parse.WholeNumber(count)
	if err != nil || !hasWait {
		return err
	}
	shape.SwitchWait, err = parse.UnlimitedAsZero(job.ParseDuration)(wait)
	return err
}
