package report

// This file groups the failed elements of an array by how they ended.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"skerry/job"
)

// FailureGroup describes the elements that ended in one state, with one exit and one kind of cause.
type FailureGroup struct {
	State   job.State `json:"state"`
	Exit    job.Exit  `json:"exit"`
	Count   int       `json:"count"`
	Indexes string    `json:"indexes"`
	// Cause says why the first of them ended. The others have its Kind.
	Cause *Cause `json:"cause,omitzero"`
}

// failure is what the elements of a FailureGroup have in common. The kind is empty for a script that simply exited.
type failure struct {
	state job.State
	exit  job.Exit
	kind  job.CauseKind
}

func failureOf(j *job.Job) failure {
	f := failure{state: j.State, exit: j.Exit}
	if j.Cause != nil {
		f.kind = j.Cause.Kind
	}
	return f
}

func (s *arraySum) failureGroups() []FailureGroup {
	var groups []FailureGroup
	for f, sum := range s.failures {
		indexes := sum.indexes()
		groups = append(groups, FailureGroup{
			State:   f.state,
			Exit:    f.exit,
			Count:   indexes.Len(),
			Indexes: indexes.String(),
			Cause:   causeOfJob(sum.first),
		})
	}
	slices.SortFunc(groups, func(a, b FailureGroup) int {
		return cmp.Or(
			cmp.Compare(b.Count, a.Count),
			cmp.Compare(a.Exit.Status(), b.Exit.Status()),
			cmp.Compare(a.Indexes, b.Indexes),
		)
	})
	return groups
}

// maxFailuresShown bounds the groups of one state that the text spells out. The JSON has them all.
const maxFailuresShown = 10

// failuresText returns the indented lines that follow a state's own.
func (a Array) failuresText(state job.State) string {
	groups := slices.DeleteFunc(slices.Clone(a.Failures), func(group FailureGroup) bool { return group.State != state })
	var out strings.Builder
	for _, group := range groups[:min(len(groups), maxFailuresShown)] {
		fmt.Fprintf(&out, "  %d with %s: %s\n", group.Count, group.wayText(), shortenIndexes(group.Indexes))
		if group.Cause != nil {
			fmt.Fprintf(&out, "    %s\n", job.Printable(group.Cause.Sentence))
		}
	}
	if omitted := len(groups) - maxFailuresShown; omitted > 0 {
		fmt.Fprintf(&out, "  The rest ended in %s, which --json lists.\n", job.Counted(omitted, "other way"))
	}
	return out.String()
}

// wayText names the exit and the cause, as in "exit status 3" or "signal 9, cause memory".
func (g FailureGroup) wayText() string {
	var parts []string
	if g.Exit.Signal != 0 {
		parts = append(parts, fmt.Sprint("signal ", g.Exit.Signal))
	} else if g.Exit.Code != 0 {
		parts = append(parts, fmt.Sprint("exit status ", g.Exit.Code))
	}
	if g.Cause != nil && g.Cause.Kind != "exit" && g.Cause.Kind != "signal" {
		parts = append(parts, "cause "+job.Printable(g.Cause.Kind))
	}
	return cmp.Or(strings.Join(parts, ", "), "no known cause")
}
