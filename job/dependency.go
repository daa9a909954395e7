package job

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// MaxConditions bounds one dependency.
const MaxConditions = 10_000

// Dependency is what must happen before a job may start.
type Dependency struct {
	Conditions []Condition `json:"conditions,omitzero"`
	Any        bool        `json:"any,omitzero"` // One condition is enough.
	// Keep leaves the job queued when it can never start (--kill-on-invalid-dep=no).
	Keep bool `json:"keep,omitzero"`
}

// Condition is one wait for another job.
type Condition struct {
	Kind   ConditionKind `json:"kind"`
	On     Ref           `json:"on,omitzero"`
	Delay  time.Duration `json:"delay,omitzero"` // After: how long past the start.
	Status Verdict       `json:"status,omitzero"`
	Whole  bool          `json:"whole,omitzero"` // On is found to be a whole array.
}

// ConditionKind is one of Slurm's dependency types.
type ConditionKind string

// The kinds of condition.
const (
	After      ConditionKind = "after"
	AfterAny   ConditionKind = "afterany"
	AfterOK    ConditionKind = "afterok"
	AfterNotOK ConditionKind = "afternotok"
	AfterCorr  ConditionKind = "aftercorr"
	Singleton  ConditionKind = "singleton"
)

// Verdict is where a condition or a dependency stands. Empty means not yet known.
type Verdict string

// The verdicts that are final.
const (
	Met   Verdict = "met"
	Never Verdict = "never"
)

// Verdict combines the conditions. With none, it is Met.
func (d *Dependency) Verdict() Verdict {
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
		case "":
			otherwise = ""
		}
	}
	return otherwise
}

// ParseDependency reads the value of --dependency, such as "afterok:7:8,singleton".
func ParseDependency(text string) (Dependency, error) {
	d := Dependency{Any: strings.Contains(text, "?")}
	if d.Any && strings.Contains(text, ",") {
		return d, fmt.Errorf("a dependency joins its parts with , (all) or ? (any), not both")
	}
	kind := AfterAny
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '?' }) {
		words := strings.Split(strings.TrimSpace(part), ":")
		switch named := ConditionKind(strings.ToLower(words[0])); {
		case named == Singleton && len(words) == 1:
			d.Conditions = append(d.Conditions, Condition{Kind: Singleton})
			continue
		case part == "0": // Slurm's way to say none.
			continue
		case slices.Contains([]ConditionKind{After, AfterAny, AfterOK, AfterNotOK, AfterCorr}, named) && len(words) > 1:
			kind = named
			words = words[1:]
		}
		for _, word := range words { // A bare id carries on the kind before it.
			id, minutes, delayed := strings.Cut(word, "+")
			ref, err := ParseRef(id)
			delay, errDelay := strconv.ParseUint(minutes, 10, 24)
			if err != nil || ref.Step != nil || delayed && (errDelay != nil || kind != After) {
				return d, fmt.Errorf("%.60q is not a dependency; write after, afterany, afterok, afternotok or aftercorr with job ids, as in afterok:42, or singleton", part)
			}
			d.Conditions = append(d.Conditions, Condition{Kind: kind, On: ref, Delay: time.Duration(delay) * time.Minute})
		}
		if len(d.Conditions) > MaxConditions {
			return d, fmt.Errorf("a job may depend on at most %d others; depend on an array instead", MaxConditions)
		}
	}
	return d, nil
}

func (c Condition) String() string {
	on := c.On.String()
	if c.Whole {
		on += "_*"
	}
	switch {
	case c.Kind == Singleton:
		return string(c.Kind)
	case c.Delay > 0:
		return fmt.Sprintf("%s:%s+%d", c.Kind, on, c.Delay/time.Minute)
	}
	return fmt.Sprintf("%s:%s", c.Kind, on)
}

// maxDependencyText keeps a dependency's text far below the 128 KiB that Linux allows a variable.
const maxDependencyText = 16 << 10

// Head returns as many of the first conditions as a variable can hold.
func (d *Dependency) Head() Dependency {
	head := *d
	size := 0
	for i, c := range d.Conditions {
		size += len(c.String()) + 1
		if size > maxDependencyText {
			head.Conditions = d.Conditions[:i]
			break
		}
	}
	return head
}

// Text is the Head of the dependency, as --dependency takes it.
func (d *Dependency) Text() string {
	var parts []string
	for _, c := range d.Head().Conditions {
		parts = append(parts, c.String())
	}
	return d.join(parts)
}

func (d *Dependency) join(parts []string) string {
	if d.Any {
		return strings.Join(parts, "?")
	}
	return strings.Join(parts, ",")
}

// String lists what is still outstanding, as Slurm shows it: "afterok:7(unfulfilled)".
func (d *Dependency) String() string {
	if d.Verdict() == Met {
		return ""
	}
	var parts []string
	for _, c := range d.Conditions {
		switch c.Status {
		case Never:
			parts = append(parts, c.String()+"(failed)")
		case "":
			parts = append(parts, c.String()+"(unfulfilled)")
		}
	}
	return d.join(parts)
}
