package control

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/document"
	"skerry/cli/slurm/format"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// show carries out "show ENTITY [NAME...]" and "show ENTITY=NAME".
func (s *scontrol) show(args []string) error {
	if len(args) == 0 {
		return errors.New("say what to show: " +
			"job, step, node, partition, reservation, config, topology, licenses, hostnames or hostlist")
	}
	entity, name, hasName := strings.Cut(args[0], "=")
	if !hasName {
		name = strings.Join(args[1:], ",")
	}
	jobs := s.showQueue(s.showJobs, document.Queue.Jobs)
	steps := s.showQueue(s.showSteps, document.Queue.Steps)
	nodes := s.showCluster("node", s.showNodes, document.Cluster.WriteNodes)
	partitions := s.showCluster("partitions", s.showPartitions, document.Cluster.WritePartitions)
	reservations := s.showCluster("reservations", s.showReservations, document.Cluster.WriteReservations)
	showEntity, found := option.FindKeyword(entity,
		option.Word("jobs", 1, jobs),
		option.Word("jobid", 4, jobs),
		option.Word("steps", 1, steps),
		option.Word("stepid", 5, steps),
		option.Word("nodes", 1, nodes),
		option.Word("nodename", 5, nodes),
		option.Word("partitions", 1, partitions),
		option.Word("partitionname", 10, partitions),
		option.Word("reservations", 1, reservations),
		option.Word("reservationname", 12, reservations),
		option.Word("config", 1, s.textOnly(s.withCluster("ctl_conf", s.showConfig))),
		option.Word("topology", 1, s.textOnly(s.withCluster("topo", s.showTopology))),
		option.Word("hostnames", 5, s.textOnly(s.showHostNames)),
		option.Word("hostlist", 5, s.textOnly(s.showHostList)),
		option.Word("hostlistsorted", 9, s.textOnly(s.showSortedHostList)),
		option.Word("licenses", 1, s.showCluster("licenses", s.showLicenses, document.Cluster.WriteLicenses)),
		option.Word("federation", 2, func(string) error { return errors.New("there is no federation") }),
		option.Word("burstbuffer", 2, func(string) error { return errors.New("there are no burst buffers") }),
	)
	if !found {
		return fmt.Errorf("showing %.40q is not supported; --help lists what can be shown", entity)
	}
	return showEntity(name)
}

// shownCluster is the cluster as it was just loaded, with the formatter for its times and sizes.
type shownCluster struct {
	*api.ClusterView
	formatter *format.Formatter
}

// withCluster adapts a function that shows a part of the cluster, by loading the cluster for it.
// The noun is what Slurm says that it could not load.
func (s *scontrol) withCluster(noun string, show func(shownCluster, string) error) func(name string) error {
	return func(name string) error {
		cluster, err := api.Cluster.Do(s.inv.Ctx, s.inv.Client, api.None{})
		if err != nil {
			return query.LoadError(noun, err)
		}
		return show(shownCluster{&cluster, query.NewFormatter(s.inv, cluster.Now)}, name)
	}
}

// description is the lines of KEY=VALUE words that describe one thing.
type description []string

// add adds a line, with its control characters escaped.
func (d *description) add(lineFormat string, args ...any) {
	*d = append(*d, job.Printable(fmt.Sprintf(lineFormat, args...)))
}

// addUnlessEmpty adds the line KEY=VALUE, if there is a value.
func (d *description) addUnlessEmpty(key, value string) {
	if value != "" {
		d.add("%s=%s", key, value)
	}
}

func (s *scontrol) printDescription(lines description) {
	if s.oneLiner {
		fmt.Fprintln(s.inv.Stdout, strings.Join(lines, " "))
	} else {
		fmt.Fprintf(s.inv.Stdout, "%s\n\n", strings.Join(lines, "\n   "))
	}
}

// notFound says that there is nothing of this name, and fails. As in Slurm, it says so on standard output.
func (s *scontrol) notFound(kind, name string) error {
	fmt.Fprintf(s.inv.Stdout, "%s %s not found\n", kind, job.Printable(name))
	return command.ExitStatus(1)
}

// showHostNames expands a host list, by default that of the job that scontrol runs in. It needs no daemon.
func (s *scontrol) showHostNames(list string) error {
	hosts, err := topology.Expand(cmp.Or(list, s.inv.Getenv("SLURM_JOB_NODELIST"), s.inv.Getenv("SLURM_NODELIST")))
	if err != nil {
		return err
	}
	if len(hosts) == 0 {
		return errors.New("host list is empty; give one, or run this inside a job")
	}
	for _, host := range hosts {
		fmt.Fprintln(s.inv.Stdout, host)
	}
	return nil
}

// showHostList compresses names into a host list, and keeps their order.
func (s *scontrol) showHostList(list string) error {
	hosts, err := parseSomeHosts(list)
	if err != nil {
		return err
	}
	return s.inv.Print(topology.Compress(hosts) + "\n")
}

func (s *scontrol) showSortedHostList(list string) error {
	hosts, err := parseSomeHosts(list)
	if err != nil {
		return err
	}
	slices.SortFunc(hosts, topology.CompareNames)
	return s.inv.Print(topology.Compress(hosts) + "\n")
}

func parseSomeHosts(list string) ([]string, error) {
	hosts, err := parse.Hosts(list)
	if err == nil && len(hosts) == 0 {
		return nil, errors.New("host list is empty; give names, or the path of a file of them")
	}
	return hosts, err
}
