package sched

import (
	"cmp"
	"fmt"
	"time"

	"skerry/job"
)

// Admit refuses a job that can never run, with the numbers and the flag to change. Nodes that are down
// or drained still count. It returns the first partition that would take the job, and its time limit there.
//
// The snapshot's jobs are read only if the cluster [Cluster.CountsQueued].
func Admit(now time.Time, s Snapshot, j *job.Job) (partition string, limit time.Duration, err error) {
	c := s.Cluster
	for _, name := range partitionNames(j) {
		if c.partition(name) == nil {
			return "", 0, c.noPartition(name).error
		}
	}
	t := &timeline{Cluster: c, now: now}
	for _, name := range partitionNames(j) {
		d, refused := t.admit(j, name)
		if refused == nil && c.countsQueued {
			refused = checkQueued(s, j, d.partition)
		}
		if refused == nil {
			limit, _ = d.partition.timeFor(j) // A deadline cuts it only once the start is known.
			return d.partition.Name, orZero(limit), nil
		}
		err = cmp.Or(err, refused)
	}
	return "", 0, err
}

func (t *timeline) admit(j *job.Job, partition string) (*demand, error) {
	d, refused := t.demandOf(t.now, j, partition)
	if refused != nil {
		return nil, refused.error
	}
	if err := t.checkTimes(d); err != nil {
		return nil, err
	}
	if d.SwitchWait > 0 {
		d.switches = many
	}
	v := &view{anyState: true}
	spots := t.place(d, v)
	if spots == nil {
		return nil, t.misfit(d, v)
	}
	if q := t.quotaOf(&j.User); q != nil {
		if _, reason := t.within(q, d, v, spots); reason != "" {
			d.lean = true
			d.widest = false
			amount := t.grant(d, v, t.place(d, v), false).amount
			m, _ := q.exceeded(d.partition, amount, 0)
			flags := [...]string{"ask an admin to raise the limit", "lower --ntasks or --cpus-per-task", "lower --gpus or --gres", "lower --mem"}[m]
			if d.Exclusive != "" && m != runningJobs {
				flags += ", or drop --exclusive"
			}
			return nil, fmt.Errorf("the job takes %s, but %s may have %s at once; %s",
				m.text(loadOf(amount)[m]), j.User.Name, m.text(q.bounds[d.partition.index][m].most), flags)
		}
	}
	return d, nil
}

func (t *timeline) checkTimes(d *demand) error {
	r := &d.job.Request
	if limit, _ := d.partition.timeFor(d.job); r.TimeMin > limit {
		return fmt.Errorf("--time-min=%s is over the time limit of %s; lower it, or raise --time", timeText(r.TimeMin), timeText(limit))
	}
	start := t.now
	if r.Begin.After(start) {
		start = r.Begin
	}
	if res := d.reservation; res != nil {
		if res.Start.After(start) {
			start = res.Start
		}
		if left := endOf(res, start); left <= 0 {
			return fmt.Errorf("reservation %s ends at %s, before the job may begin; change --begin", res.Name, momentText(res.End))
		} else if length := endOf(res, res.Start); r.TimeLimit > 0 && d.shortest > length {
			return fmt.Errorf("the job asks for %s, but reservation %s lasts %s; lower --time", timeText(d.shortest), res.Name, timeText(length))
		}
	}
	if MissesDeadline(start, d.job) {
		return fmt.Errorf("the job cannot end by its deadline, %s; lower --time, or move --deadline", momentText(r.Deadline))
	}
	return nil
}
