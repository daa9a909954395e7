package state

import (
	"errors"
	"fmt"
	"slices"

	"skerry/job"
	"skerry/node/config"
	"skerry/topology"
)

// validate finds what makes an entry impossible to apply. No leader writes such an entry, but one that is
// in the log reaches every voter at every restart, so it must be refused and must not stop them.
func (s *State) validate(e *Entry) error {
	if s.Settings == nil && e.Began == nil && e.ClockAdopted == nil {
		return errors.New("the cluster has not been founded")
	}
	switch {
	case e.Began != nil && (s.Settings == nil || s.Alone):
		return validSettings(e.Began.Settings)
	case e.Configured != nil:
		return validSettings(e.Configured)
	case e.NodeJoined != nil:
		return validMachine(&e.NodeJoined.Machine)
	}
	return errors.Join(
		validSubmission(e.Submitted), validPlan(e.Planned), validUpdate(e.Updated), validStep(e.StepCreated), validFilters(e),
	)
}

func validSettings(settings *config.Settings) error {
	if settings == nil {
		return errors.New("it has no settings")
	}
	for _, table := range settings.Nodes {
		if cpus := table.CPUs; cpus != nil && (*cpus < 0 || *cpus > job.MaxTasks) {
			return fmt.Errorf("no node has %d CPUs", *cpus)
		}
		if err := job.CheckCounted(table.Counted); err != nil {
			return err
		}
	}
	return settings.Policy.CheckResources()
}

func validMachine(m *topology.Machine) error {
	if slices.ContainsFunc(m.Cores, func(c topology.Core) bool { return len(c.Threads) == 0 }) {
		return errors.New("a core has no threads")
	}
	for _, gpu := range m.GPUs {
		if gpu.Memory < 0 || gpu.Memory > topology.PiB {
			return fmt.Errorf("no GPU has %d bytes of memory", gpu.Memory)
		}
	}
	return nil
}

func validSubmission(sub *Submission) error {
	if sub == nil {
		return nil
	}
	j := &sub.Job
	if len(j.Allocation)+len(j.Steps) > 0 {
		return errors.New("a new job has already run")
	}
	var indexes error
	if a := j.Array; a != nil {
		if !a.Shared() {
			return errors.New("a new array has no elements")
		}
		indexes = a.Waiting.Check()
	}
	return errors.Join(indexes, validDependency(&j.Request.Dependency, sub.Past))
}

func validDependency(d *job.Dependency, pasts PastResults) error {
	var errs []error
	for _, c := range d.Conditions {
		errs = append(errs, c.On.Indexes.Check())
	}
	for _, past := range pasts {
		errs = append(errs, past.Failures.Check())
		if slices.ContainsFunc(past.Indexes, func(i int) bool { return i < 0 || i > job.MaxArrayIndex }) {
			errs = append(errs, errors.New("a failed element has no valid index"))
		}
	}
	return errors.Join(errs...)
}

func validPlan(p *Plan) error {
	if p == nil {
		return nil
	}
	for _, start := range p.Starts {
		nodes := start.Allocation.Nodes()
		slices.Sort(nodes)
		released := slices.ContainsFunc(start.Allocation, func(share job.NodeAlloc) bool { return share.Released })
		if released || len(slices.Compact(nodes)) < len(start.Allocation) {
			return fmt.Errorf("the allocation of job %d repeats a node, or is already released", start.Job)
		}
		for i := range start.Allocation {
			if err := start.Allocation[i].CheckPools(i == 0); err != nil {
				return fmt.Errorf("the allocation of job %d: %w", start.Job, err)
			}
		}
	}
	return nil
}

func validUpdate(u *Update) error {
	if u == nil {
		return nil
	}
	var errs []error
	if u.Change.Dependency != nil {
		errs = append(errs, validDependency(u.Change.Dependency, nil))
	}
	for _, t := range u.Targets {
		errs = append(errs, t.Indexes.Check())
	}
	return errors.Join(append(errs, validDependency(&job.Dependency{}, u.Past))...)
}

func validStep(n *NewStep) error {
	if n != nil && len(n.Step.Allocs) == 0 {
		return errors.New("a step has no nodes")
	}
	return nil
}

func validFilters(e *Entry) error {
	var refs []job.Ref
	if e.Cancelled != nil {
		refs = append(refs, e.Cancelled.Refs...)
	}
	if e.Controlled != nil {
		refs = append(refs, e.Controlled.Filter.Refs...)
	}
	if e.Signalled != nil {
		refs = append(refs, e.Signalled.Filter.Refs...)
	}
	for _, ref := range refs {
		if err := ref.Indexes.Check(); err != nil {
			return err
		}
	}
	return nil
}
