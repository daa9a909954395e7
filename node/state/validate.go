package state

import (
	"errors"
	"fmt"
	"slices"

	"skerry/job"
	"skerry/node/config"
	"skerry/topology"
)

// validate returns an error if an entry is impossible to apply. No leader writes such an entry. But one that is in the
// log reaches every voter at every restart, so it must be refused rather than crash them all.
func (s *State) validate(e *Entry) error {
	founded := s.Settings != nil
	if !founded && e.Began == nil && e.ClockAdopted == nil {
		return errors.New("the cluster has not been founded")
	}
	switch {
	case e.Began != nil && (!founded || s.Alone): // Only then are the new leader's settings adopted.
		return validateSettings(e.Began.Settings)
	case e.Configured != nil:
		return validateSettings(e.Configured)
	case e.Reserved != nil && e.Reserved.Repeat != nil:
		return e.Reserved.Repeat.Check()
	case e.NodeJoined != nil:
		return validateMachine(&e.NodeJoined.Machine)
	}
	// Each of these passes an entry that is not of its kind.
	return errors.Join(
		validateSubmission(e.Submitted),
		validatePlan(e.Planned),
		validateUpdate(e.Updated),
		validateStep(e.StepCreated),
		validateFilters(e),
	)
}

// validateSettings checks the numbers from which the nodes' hardware and the cluster's resources are worked out.
func validateSettings(settings *config.Settings) error {
	if settings == nil {
		return errors.New("it has no settings")
	}
	if settings.FirstJobID > config.MaxFirstJobID {
		return fmt.Errorf("job ids do not start at %d", settings.FirstJobID)
	}
	for _, table := range settings.Nodes {
		if cpus := table.CPUs; cpus != nil && (*cpus < 0 || *cpus > job.MaxTasks) {
			return fmt.Errorf("no node has %d CPUs", *cpus)
		}
		if err := job.CheckCounted(table.Counted); err != nil {
			return err
		}
		for _, size := range table.GPUMemory {
			if size.Memory <= 0 || size.Memory > topology.PiB {
				return fmt.Errorf("no GPU has %d bytes of memory", size.Memory)
			}
		}
	}
	return settings.Policy.CheckResources()
}

// validateMachine checks the hardware that a node says it has.
func validateMachine(machine *topology.Machine) error {
	for _, core := range machine.Cores {
		if len(core.Threads) == 0 {
			return errors.New("a core has no threads")
		}
	}
	for _, gpu := range machine.AllGPUs() {
		if gpu.Memory < 0 || gpu.Memory > topology.PiB {
			return fmt.Errorf("no GPU has %d bytes of memory", gpu.Memory)
		}
	}
	return nil
}

// validateSubmission checks that a job is new, and that all the array indexes in it are well formed.
func validateSubmission(submission *Submission) error {
	if submission == nil {
		return nil
	}
	j := &submission.Job
	if len(j.Allocation) > 0 || len(j.Steps) > 0 {
		return errors.New("a new job has already run")
	}
	var arrayErr error
	if j.Array != nil {
		if !j.Array.Shared() {
			return errors.New("a new array has no elements")
		}
		arrayErr = j.Array.Waiting.Check()
	}
	return errors.Join(arrayErr, validateDependency(&j.Request.Dependency), validatePastResults(submission.Past))
}

// validateDependency checks the array indexes that a dependency's conditions name.
func validateDependency(dependency *job.Dependency) error {
	var errs []error
	for _, condition := range dependency.Conditions {
		errs = append(errs, condition.On.Indexes.Check())
	}
	return errors.Join(errs...)
}

// validatePastResults checks the indexes of the failed elements of arrays that have left the state.
func validatePastResults(results PastResults) error {
	outOfRange := func(index int) bool { return index < 0 || index > job.MaxArrayIndex }
	var errs []error
	for _, result := range results {
		errs = append(errs, result.Failures.Check())
		if slices.ContainsFunc(result.Indexes, outOfRange) {
			errs = append(errs, errors.New("a failed element has no valid index"))
		}
	}
	return errors.Join(errs...)
}

// validatePlan checks that each allocation in a plan can be booked now, and released node by node later.
func validatePlan(plan *Plan) error {
	if plan == nil {
		return nil
	}
	isReleased := func(alloc job.NodeAlloc) bool { return alloc.Released }
	for _, start := range plan.Starts {
		if repeatsNode(start.Allocation) || slices.ContainsFunc(start.Allocation, isReleased) {
			return fmt.Errorf("the allocation of job %d repeats a node, or is already released", start.Job)
		}
		for i := range start.Allocation {
			isFirst := i == 0
			if err := start.Allocation[i].CheckPools(isFirst); err != nil {
				return fmt.Errorf("the allocation of job %d: %w", start.Job, err)
			}
		}
	}
	return nil
}

func repeatsNode(allocation job.Allocation) bool {
	nodes := allocation.Nodes()
	slices.Sort(nodes)
	return len(slices.Compact(nodes)) < len(allocation)
}

// validateUpdate checks all the array indexes in an update.
func validateUpdate(update *Update) error {
	if update == nil {
		return nil
	}
	var errs []error
	if update.Change.Dependency != nil {
		errs = append(errs, validateDependency(update.Change.Dependency))
	}
	for _, target := range update.Targets {
		errs = append(errs, target.Indexes.Check())
	}
	errs = append(errs, validatePastResults(update.Past))
	return errors.Join(errs...)
}

func validateStep(created *NewStep) error {
	if created != nil && len(created.Step.Allocs) == 0 {
		return errors.New("a step has no nodes")
	}
	return nil
}

// validateFilters checks the array indexes of the entries that select jobs with a filter.
func validateFilters(e *Entry) error {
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
