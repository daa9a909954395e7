package job

// This file reads and prints --dependency. Package state decides when a condition is met.

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// MaxConditions bounds the conditions of one dependency.
const MaxConditions = 10_000

// maxDependencyText keeps a dependency's text far below the 128 KiB that Linux allows an environment variable.
const maxDependencyText = 16 << 10

// Dependency is what must happen before a job may start.
type Dependency struct {
	Conditions []Condition `json:"conditions,omitzero"`
	// Any says that one condition is enough. Otherwise all of them must be met.
	Any bool `json:"any,omitzero"`
	// Keep leaves the job queued when it can never start (--kill-on-invalid-dep=no).
	Keep bool `json:"keep,omitzero"`
}

// Condition is one wait for another job.
type Condition struct {
	Kind ConditionKind `json:"kind"`
	// On is the job that is waited for. A Singleton has none.
	On Ref `json:"on,omitzero"`
	// Delay is how long after that job's start an After condition is met.
	Delay  time.Duration `json:"delay,omitzero"`
	Status Verdict       `json:"status,omitzero"`
	// Whole is set once On has been found to name a whole array.
	Whole bool `json:"whole,omitzero"`
}

// ConditionKind is one of Slurm's dependency types.
type ConditionKind string

// These are the kinds of condition.
const (
	After      ConditionKind = "after"      // The other job has started.
	AfterAny   ConditionKind = "afterany"   // It has ended in any way.
	AfterOK    ConditionKind = "afterok"    // It has succeeded.
	AfterNotOK ConditionKind = "afternotok" // It has failed.
	AfterCorr  ConditionKind = "aftercorr"  // The other array's element with the same index has succeeded.
	Singleton  ConditionKind = "singleton"  // The user's earlier jobs of the same name have ended.
)

// Verdict is where a condition or a whole dependency stands. Empty means that it is not yet known.
type Verdict string

// These verdicts are final.
const (
	Met   Verdict = "met"
	Never Verdict = "never"
)

const undecided Verdict = ""

// Verdict combines the verdicts of the conditions. With no conditions, it is Met.
func (d *Dependency) Verdict() Verdict {
	// When all are needed, a single Never decides. When one is enough, a single Met does.
	decisive := Never
	otherwise := Met
	if d.Any && len(d.Conditions) > 0 {
		decisive = Met
		otherwise = Never
	}
	for i := range d.Conditions {
		switch d.Conditions[i].Status {
		case decisive:
			return decisive
		case undecided:
			otherwise = undecided
		}
	}
	return otherwise
}

// ParseDependency reads the value of --dependency, such as "afterok:7:8,singleton".
func ParseDependency(text string) (Dependency, error) {
	d := Dependency{Any: strings.Contains(text, "?")}
	if d.Any && strings.Contains(text, ",") {
		return d, errors.New("a dependency joins its parts with , (all) or ? (any), not both")
	}
	kind := AfterAny // A part that names no kind has that of the part before it, as in "afterok:7,8".
	isSeparator := func(r rune) bool { return r == ',' || r == '?' }
	for part := range strings.FieldsFuncSeq(text, isSeparator) {
		if part == "0" { // This is Slurm's way to say none.
			continue
		}
		words := strings.Split(strings.TrimSpace(part), ":")
		named := ConditionKind(strings.ToLower(words[0]))
		if named == Singleton && len(words) == 1 {
			d.Conditions = append(d.Conditions, Condition{Kind: Singleton})
			continue
		}
		if named.takesJobs() && len(words) > 1 {
			kind = named
			words = words[1:]
		}
		for _, word := range words {
			condition, ok := parseCondition(kind, word)
			if !ok {
				return d, fmt.Errorf("%.60q is not a dependency; write after, afterany, afterok, afternotok or "+
					"aftercorr with job ids, as in afterok:42, or singleton", part)
			}
			d.Conditions = append(d.Conditions, condition)
		}
		if len(d.Conditions) > MaxConditions {
			return d, fmt.Errorf("a job may depend on at most %d others; depend on an array instead", MaxConditions)
		}
	}
	return d, nil
}

// takesJobs reports whether the kind is one that job ids follow.
func (k ConditionKind) takesJobs() bool {
	switch k {
	case After, AfterAny, AfterOK, AfterNotOK, AfterCorr:
		return true
	}
	return false
}

// parseCondition reads one job of a dependency: "7", "7_3" or, for After alone, "7+30" with a delay in minutes.
func parseCondition(kind ConditionKind, word string) (Condition, bool) {
	id, delay, delayed := strings.Cut(word, "+")
	ref, err := ParseRef(id)
	if err != nil || ref.Step != nil {
		return Condition{}, false
	}
	condition := Condition{Kind: kind, On: ref}
	if delayed {
		minutes, err := strconv.ParseUint(delay, 10, 24) // That is 31 years, which cannot overflow a Duration.
		if err != nil || kind != After {
			return Condition{}, false
		}
		condition.Delay = time.Duration(minutes) * time.Minute
	}
	return condition, true
}

// String writes the condition as --dependency takes it.
func (c Condition) String() string {
	if c.Kind == Singleton {
		return string(c.Kind)
	}
	text := string(c.Kind) + ":" + c.On.String()
	if c.Whole {
		text += "_*"
	}
	if c.Delay > 0 {
		text += fmt.Sprintf("+%d", c.Delay/time.Minute)
	}
	return text
}

// Head returns the dependency with only as many of its first conditions as an environment variable can hold.
func (d *Dependency) Head() Dependency {
	head := *d
	size := 0
	for i, condition := range d.Conditions {
		size += len(condition.String()) + len(",")
		if size > maxDependencyText {
			head.Conditions = d.Conditions[:i]
			break
		}
	}
	return head
}

// Text writes the Head of the dependency as --dependency takes it, for SLURM_JOB_DEPENDENCY.
func (d *Dependency) Text() string {
	var parts []string
	for _, condition := range d.Head().Conditions {
		parts = append(parts, condition.String())
	}
	return d.join(parts)
}

// String lists the conditions that are not met, as squeue shows them: "afterok:7(unfulfilled)".
func (d *Dependency) String() string {
	if d.Verdict() == Met {
		return ""
	}
	var parts []string
	for _, condition := range d.Conditions {
		switch condition.Status {
		case Never:
			parts = append(parts, condition.String()+"(failed)")
		case undecided:
			parts = append(parts, condition.String()+"(unfulfilled)")
		}
	}
	return d.join(parts)
}

func (d *Dependency) join(parts []string) string {
	if d.Any {
		return strings.Join(parts, "?")
	}
	return strings.Join(parts, ",")
}
