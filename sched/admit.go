package sched

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"skerry/job"
)

// Admit refuses a job that can never run, with the numbers and the flag to change. Nodes that are down
// or drained still count. It returns the first partition that would take the job, and its time limit there.
//
// The snapshot's jobs are read only if [Cluster.CountsQueued] is true. The owner's own waiting jobs are then enough,
// unless [Cluster.CountsQueuedOfAccounts] is true too.
func Admit(now time.Time, s Snapshot, j *job.Job) (partition string, limit time.Duration, err error) {
	c := s.Cluster
	for _, name := range partitionNames(j) {
		if c.partition(name) == nil {
			return "", 0, c.noSuchPartition(name).err
		}
	}
	buffer := admitBuffers.Get().(*[]candidate)
	t := &timeline{Cluster: c, now: now, candidateBuffer: *buffer}
	defer func() {
		*buffer = t.candidateBuffer
		admitBuffers.Put(buffer)
	}()
	var firstRefusal error
	for _, name := range partitionNames(j) {
		p := c.partition(name)
		err := t.admit(j, p)
		if err == nil && c.countsQueued {
			err = cmp.Or(c.checkQueuedJobs(s.Pending, j, p), c.checkQueuedInAccount(s.Pending, j))
			err = job.WithPhrase(job.OverLimit, err)
		}
		if err == nil {
			return p.Name, orZero(p.timeFor(j).limit), nil // A deadline cuts the limit only once the start is known.
		}
		firstRefusal = cmp.Or(firstRefusal, err)
	}
	return "", 0, firstRefusal
}

// admitBuffers spares each submission a new list of every node, which is most of the garbage that it makes.
var admitBuffers = sync.Pool{New: func() any { return new([]candidate) }}

// admit says why a job can never run in one partition, or returns nil.
func (t *timeline) admit(j *job.Job, p *partition) error {
	d, refused := t.demandOf(t.now, j, p.Name)
	if refused != nil {
		return refused.err
	}
	if err := t.checkTimes(d); err != nil {
		return job.WithPhrase(job.InvalidTimeLimit, err)
	}
	if d.SwitchWait > 0 { // In the end it will take any switches.
		d.maxSwitches = many
	}
	w := emptyClusterWindow()
	placement := t.place(d, w)
	if placement == nil {
		return job.WithPhrase(job.UnavailableNodes, t.whyInfeasible(d))
	}
	quota := t.emptyQuota(d)
	if quota == nil {
		return nil
	}
	if _, reason := t.grantWithinQuota(quota, d, w, placement); reason != "" {
		return job.WithPhrase(job.OverLimit, t.whyOverLimit(d, quota))
	}
	return nil
}

// checkTimes refuses a job whose times contradict each other or its reservation.
func (t *timeline) checkTimes(d *demand) error {
	request := &d.job.Request
	if limit := d.partition.timeFor(d.job).limit; request.TimeMin > limit {
		err := fmt.Errorf("--time-min=%s is over the time limit of %s; lower it, or raise --time",
			timeText(request.TimeMin), timeText(limit))
		return job.WithPhrase(job.InvalidTimeMin, err)
	}
	start := t.now
	if request.Begin.After(start) {
		start = request.Begin
	}
	if d.reservation != nil {
		r := new(d.reservation.AsOf(start))
		if r.Start.After(start) {
			start = r.Start
		}
		if timeUntilEnd(r, start) <= 0 {
			return fmt.Errorf("reservation %s ends at %s, before the job may begin; change --begin",
				r.Name, momentText(r.End))
		}
		if length := timeUntilEnd(r, r.Start); request.TimeLimit > 0 && d.shortest > length {
			return fmt.Errorf("the job asks for %s, but reservation %s lasts %s; lower --time",
				timeText(d.shortest), r.Name, timeText(length))
		}
	}
	if MissesDeadline(start, d.job) {
		return fmt.Errorf("the job cannot end by its deadline, %s; lower --time, or move --deadline",
			momentText(request.Deadline))
	}
	return nil
}

// whyOverLimit names the limit or the budget that a job breaks even if it is the only one.
func (t *timeline) whyOverLimit(d *demand, quota *quota) error {
	amount := t.leastAmount(*d)
	counter := quota.exceeded(d.partition, &amount, 0)
	if line := quota.budget.exceeded(hoursOf(&amount, d.limit), Hours{}); counter == nil && line != nil {
		return quota.budget.whyNeverFits(line, d.limit)
	}
	if counter == nil { // It is within the limits on the fewest nodes, but a pass would not find that placement.
		return fmt.Errorf("the job takes more than %s may have at once; lower --nodes", d.job.User.Name)
	}
	remedy := "ask an admin to raise the limit"
	if counter.name != runningJobs {
		resource := job.Resource(counter.name)
		if _, isTyped := counter.name.gpuType(); isTyped {
			resource = job.GPU
		}
		remedy = "lower " + optionFor(resource)
		if d.gpuShare > 0 && resource == job.GPU {
			remedy = "lower " + optionFor(job.GPUMemory)
		}
		if d.Exclusive != "" {
			remedy += ", or drop --exclusive"
		}
	}
	return fmt.Errorf("the job takes %s, but %s may have %s at once; %s",
		counter.name.text(counter.name.count(&amount)), counter.holderText(&d.job.User),
		counter.name.text(counter.most), remedy)
}
