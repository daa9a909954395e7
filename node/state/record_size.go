package state

// This file estimates the memory that a job's record takes beyond its fixed part. Only what a user can make large
// needs to be counted.

import (
	"reflect"

	"skerry/job"
)

// These are the costs of the runtime's own structures on a machine of 64 bits, rounded up.
const (
	pointerBytes    = 8
	intBytes        = 8
	stringOverhead  = 16
	textOverhead    = 96 // This includes the text's place in the table.
	programOverhead = 96
	// usualStepBytes is a small step with its result. An ended job can have too many to measure each.
	usualStepBytes = 1 << 10
)

// RecordBytes returns what a job's request and lists take if they share nothing with another job's.
func RecordBytes(j *job.Job) int {
	bytes := unsharedBytes(j)
	eachList(j, func(_ any, measure func() int) { bytes += measure() })
	return bytes
}

// unsharedBytes measures what is counted for each record anew.
func unsharedBytes(j *job.Job) int {
	r := &j.Request
	bytes := 0
	for _, text := range [...]string{
		r.Name, r.Reservation, r.Account, r.QOS, r.WCKey, r.Comment, r.MailUser, r.WorkDir, r.SubmitDir, r.SubmitHost,
		r.Files.Stdin, r.Files.Stdout, r.Files.Stderr, r.Command, string(r.SubmitLine), string(r.Requeue),
		r.Shape().Constraint, r.Shape().GPUType, string(r.Shape().Exclusive), string(r.Shape().Layout.Kind),
		r.Shape().Layout.Suffix,
	} {
		bytes += len(text)
	}
	if j.Array != nil {
		bytes += elementBytes(j.Array.Waiting)
	}
	return bytes
}

// nameLists returns the places of a record's lists of strings, other than those of its shape.
func nameLists(j *job.Job) [5]*[]string {
	r := &j.Request
	return [...]*[]string{&j.User.GroupNames, &j.Avoid, &r.Partitions, &r.MailTypes, &r.Unread}
}

// hostLists returns the places of a shape's lists of nodes.
func hostLists(s *job.Shape) [3]*[]string {
	return [...]*[]string{&s.Nodes, &s.Exclude, &s.Layout.Hosts}
}

// eachList visits those of a record's lists that are not empty. The address of its first element tells a list from
// others, so one that many records share is measured only once.
func eachList(j *job.Job, visit func(first any, measure func() int)) {
	visitNames := func(names []string) {
		if len(names) > 0 {
			visit(&names[0], func() int { return stringsBytes(names) })
		}
	}
	for _, list := range nameLists(j) {
		visitNames(*list)
	}
	for _, list := range hostLists(j.Request.Shape()) {
		visitNames(*list)
	}
	if groups := j.User.Groups; len(groups) > 0 {
		visit(&groups[0], func() int { return elementBytes(groups) })
	}
	if conditions := j.Request.Dependency.Conditions; len(conditions) > 0 {
		visit(&conditions[0], func() int { return conditionsBytes(conditions) })
	}
	if container := j.Request.Container; container != nil {
		visit(container, func() int { return containerBytes(container) })
	}
}

// elementBytes measures a list without what its elements point to.
func elementBytes[T any](list []T) int { return len(list) * int(reflect.TypeFor[T]().Size()) }

func stringsBytes(list []string) int {
	bytes := 0
	for _, text := range list {
		bytes += stringOverhead + len(text)
	}
	return bytes
}

func conditionsBytes(conditions []job.Condition) int {
	bytes := elementBytes(conditions)
	for i := range conditions {
		bytes += len(conditions[i].Kind) + elementBytes(conditions[i].On.Indexes)
	}
	return bytes
}

// containerBytes accepts nil.
func containerBytes(c *job.Container) int {
	if c == nil {
		return 0
	}
	return int(reflect.TypeFor[job.Container]().Size()) + c.TextBytes() + elementBytes(c.Mounts) + elementBytes(c.Env)
}

// resultBytes measures what running has added to a job.
func resultBytes(j *job.Job) int {
	bytes := usualStepBytes*len(j.Steps) + elementBytes(j.Allocation)
	for i := range j.Allocation {
		bytes += elementBytes(j.Allocation[i].CPUs) + elementBytes(j.Allocation[i].Samples)
	}
	return bytes
}

// StepBytes returns what a live step takes without its program. It accepts nil.
func StepBytes(step *job.Step) int {
	if step == nil {
		return 0
	}
	bytes := usualStepBytes + len(step.Name) + len(step.Invocation) + stringsBytes(step.Command)
	bytes += stringsBytes(step.Layout.Hosts) + elementBytes(step.Allocs) + containerBytes(step.Options.Container)
	bytes += len(step.Layout.Suffix)
	for i := range step.Allocs {
		bytes += intBytes * (len(step.Allocs[i].Ranks) + len(step.Allocs[i].CPUs))
	}
	return bytes
}
