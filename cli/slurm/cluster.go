package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"os/user"
	"slices"
	"strings"

	"skerry/node/api"
	"skerry/sched"
	"skerry/topology"
)

// loadError words a failed query as Slurm does. Clients tell an outage from an empty queue by this text.
func loadError(what string, err error) error {
	if api.Is(err, api.Unreachable) {
		return bareError(fmt.Sprintf("slurm_load_%s error: %v", what, contactError(err)))
	}
	return err
}

func contactError(err error) error {
	if api.Is(err, api.Unreachable) {
		return fmt.Errorf("Unable to contact slurm controller (connect failure): %w", err)
	}
	return err
}

// inSlurmsWords adds the phrases that clients look for.
func inSlurmsWords(err error) error {
	const unknown = "Invalid job id specified"
	if api.Is(err, api.UnknownJob) && !strings.Contains(err.Error(), unknown) {
		return fmt.Errorf("%s: %w", unknown, err)
	}
	return contactError(err)
}

const errUnknownJob = bareError("slurm_load_jobs error: Invalid job id specified")

func (c *call) loadJobs(filter api.JobFilter) (api.JobList, error) {
	list, err := api.Jobs.Do(c.ctx, c.client, filter)
	return list, loadError("jobs", err)
}

func (c *call) loadCluster() (api.ClusterView, error) {
	view, err := api.Cluster.Do(c.ctx, c.client, api.None{})
	return view, loadError("node", err)
}

// checkClusters refuses a --clusters that does not take in this cluster, and returns its name if there was one.
func (c *call) checkClusters(names []string) (string, error) {
	if len(names) == 0 {
		return "", nil
	}
	members, err := api.Members.Do(c.ctx, c.client, api.None{})
	if err != nil {
		return "", loadError("jobs", err)
	}
	if !slices.ContainsFunc(names, func(n string) bool { return n == "all" || n == "-1" || strings.EqualFold(n, members.Cluster) }) {
		return "", fmt.Errorf("--clusters: no cluster is named %.40q; this one is %q", names[0], members.Cluster)
	}
	return members.Cluster, nil
}

// reportFailures prints what went wrong in a call on several jobs.
func (c *call) reportFailures(changed api.Changed) error {
	// A mistyped id may be someone's array, which is refused element by element.
	const maxDenials = 3
	denials := 0
	for _, failure := range changed.Failures {
		if failure.Code == api.Denied {
			denials++
			if denials > maxDenials {
				continue
			}
		}
		c.complain(inSlurmsWords(failure))
	}
	if denials > maxDenials {
		c.complain(errors.New("Access/permission denied for further jobs too"))
	}
	if len(changed.Failures) > 0 {
		return exitStatus(1)
	}
	return nil
}

// submit hands a job to the cluster.
func (c *call) submit(s api.Submission) (api.Submitted, error) {
	if err := c.spellShape(&s.Request.Shape); err != nil {
		return api.Submitted{}, err
	}
	accepted, err := api.Submit.Do(c.ctx, c.client, s)
	return accepted, contactError(err)
}

// estimate answers --test-only.
func (c *call) estimate(s api.Submission) error {
	s.TestOnly = true
	accepted, err := c.submit(s)
	if err != nil {
		return fmt.Errorf("allocation failure: %w", err)
	}
	e := accepted.Estimate
	if e == nil {
		return errors.New("the cluster accepts the job, but gave no estimate")
	}
	c.say("Job %d to start at %s using %d processors on nodes %s in partition %s", accepted.ID,
		c.newView(c.now).moment(e.Wait.Start, "Unknown"), e.Planned.Total().CPUs, orNull(topology.Compress(e.Planned.Nodes())), e.Partition)
	return nil
}

// standings lists the users with recent usage, and the caller, in the order of their names.
func (c *call) standings() ([]sched.Standing, error) {
	all, err := api.Shares.Do(c.ctx, c.client, api.None{})
	if !slices.ContainsFunc(all, func(s sched.Standing) bool { return s.UID == c.uid }) {
		name := cmp.Or(c.getenv("USER"), itoa(c.uid))
		if u, err := user.LookupId(itoa(c.uid)); err == nil {
			name = u.Username
		}
		all = append(all, sched.Standing{User: name, UID: c.uid})
	}
	slices.SortFunc(all, func(a, b sched.Standing) int { return strings.Compare(a.User, b.User) })
	return all, contactError(err)
}
