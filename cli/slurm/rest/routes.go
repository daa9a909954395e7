package rest

// This file lists the routes, and has those that read the queue and the cluster.

import (
	"fmt"
	"slices"

	"skerry/cli/slurm/document"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
	"skerry/sched"
)

const (
	slurm   = " /slurm/v0.0.41/"
	slurmDB = " /slurmdb/v0.0.41/"
)

type route struct {
	pattern string
	answer  func(*call) error
	// blank is the fields that the route's document has after an error, since generated clients require them.
	blank document.Object
}

func routes() []route {
	blank := func(list string, times ...string) document.Object {
		fields := document.Object{list: document.NoFlags()}
		for _, name := range times {
			fields[name] = document.Set(0)
		}
		return fields
	}
	jobs := blank("jobs", "last_update", "last_backfill")
	nodes := blank("nodes", "last_update")
	partitions := blank("partitions", "last_update")
	reservations := blank("reservations", "last_update")
	return []route{
		{"GET" + slurm + "ping", ping, blank("pings")},
		{"GET" + slurm + "diag", diag, document.Object{"statistics": document.Object{}}},
		{"GET" + slurm + "jobs", listJobs, jobs},
		{"GET" + slurm + "jobs/state", listJobStates, blank("jobs")},
		{"GET" + slurm + "job/{id}", showJob, jobs},
		{"POST" + slurm + "job/submit", submitJob, nil},
		{"POST" + slurm + "job/allocate", unsupported, nil},
		{"POST" + slurm + "job/{id}", updateJob, nil},
		{"DELETE" + slurm + "job/{id}", cancelJob, nil},
		{"GET" + slurm + "nodes", listAll(document.Cluster.WriteNodes), nodes},
		{"GET" + slurm + "node/{name}", showOne("node", hasNode, document.Cluster.WriteNodes), nodes},
		{"GET" + slurm + "partitions", listAll(document.Cluster.WritePartitions), partitions},
		{
			"GET" + slurm + "partition/{name}",
			showOne("partition", hasPartition, document.Cluster.WritePartitions), partitions,
		},
		{"GET" + slurm + "reservations", listAll(document.Cluster.WriteReservations), reservations},
		{
			"GET" + slurm + "reservation/{name}",
			showOne("reservation", hasReservation, document.Cluster.WriteReservations), reservations,
		},
		{"GET" + slurm + "licenses", listAll(document.Cluster.WriteLicenses), blank("licenses", "last_update")},
		{"GET" + slurm + "shares", listShares, document.Object{"shares": document.Object{}}},
		{"GET" + slurmDB + "jobs", listHistory, blank("jobs")},
		{"GET" + slurmDB + "job/{id}", showHistory, blank("jobs")},
		{"/", unsupported, nil},
	}
}

func unsupported(c *call) error {
	return api.Errorf(noRoute, "skerry does not have %s %.100q. Under /slurm/v0.0.41/ it has GET ping, diag, jobs, "+
		"jobs/state, nodes, node/NAME, partitions, partition/NAME, reservations, reservation/NAME, licenses and "+
		"shares; POST job/submit; and GET, POST and DELETE job/ID. Under /slurmdb/v0.0.41/ it has GET jobs and job/ID",
		c.request.Method, c.request.URL.Path)
}

// listingParameters ask Slurm to leave out what has not changed, or to add what is hidden. A whole list serves both.
var listingParameters = []string{"update_time", "flags"}

func ping(c *call) error {
	c.warnOfParameters()
	return document.WritePing(c.inv, c.out)
}

func diag(c *call) error {
	c.warnOfParameters()
	statistics, err := api.Statistics.Do(c.inv.Ctx, c.inv.Client, api.None{})
	if err != nil {
		return err
	}
	return document.WriteStatistics(c.out, &statistics)
}

func listJobs(c *call) error {
	c.warnOfParameters(listingParameters...)
	return document.Queue{}.Jobs(c.inv, c.out)
}

func listJobStates(c *call) error {
	c.warnOfParameters("job_id")
	refs, err := job.ParseRefs(c.parameter("job_id"))
	if err != nil {
		return fmt.Errorf("job_id: %w", err)
	}
	return document.Queue{Filter: api.JobFilter{Refs: refs}}.States(c.inv, c.out)
}

// jobOfPath reads the job, the array or the elements that the path names.
func (c *call) jobOfPath() (job.Ref, error) {
	ref, err := job.ParseRef(c.request.PathValue("id"))
	if err != nil {
		return job.Ref{}, fmt.Errorf("Invalid job id: %w", err)
	}
	return ref, nil
}

func showJob(c *call) error {
	c.warnOfParameters(listingParameters...)
	ref, err := c.jobOfPath()
	if err != nil {
		return err
	}
	refuseUnknown := func(unknown []job.Ref) error {
		if len(unknown) == 0 {
			return nil
		}
		return api.Errorf(api.UnknownJob, "job %s is not in the queue; /slurmdb/ has those that ended long ago", ref)
	}
	return document.Queue{Filter: api.JobFilter{Refs: []job.Ref{ref}}, CheckUnknown: refuseUnknown}.Jobs(c.inv, c.out)
}

// clusterWriter is a method that writes a part of the cluster.
type clusterWriter = func(cluster document.Cluster, w *document.Writer, names []string) error

func listAll(write clusterWriter) func(*call) error {
	return func(c *call) error {
		c.warnOfParameters(listingParameters...)
		cluster, err := document.LoadCluster(c.inv)
		if err != nil {
			return err
		}
		return write(cluster, c.out, nil)
	}
}

func showOne(noun string, has func(*api.ClusterView, string) bool, write clusterWriter) func(*call) error {
	return func(c *call) error {
		name := c.request.PathValue("name")
		writeOne := func(cluster document.Cluster, w *document.Writer, _ []string) error {
			if !has(cluster.ClusterView, name) {
				return api.Errorf(notFound, "there is no %s %.40q", noun, name)
			}
			return write(cluster, w, []string{name})
		}
		return listAll(writeOne)(c)
	}
}

func hasNode(cluster *api.ClusterView, name string) bool {
	name, _ = query.Spelling(cluster).Find(name)
	return slices.ContainsFunc(cluster.Nodes, func(n api.Node) bool { return n.Name == name })
}

func hasPartition(cluster *api.ClusterView, name string) bool {
	partitions := cluster.Settings.Policy.Partitions
	return slices.ContainsFunc(partitions, func(p sched.Partition) bool { return p.Name == name })
}

func hasReservation(cluster *api.ClusterView, name string) bool {
	return slices.ContainsFunc(cluster.Reservations, func(r job.Reservation) bool { return r.Name == name })
}
