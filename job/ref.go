package job

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Ref is how a user names jobs: "7", "7_3", "7_[1-4]", "7.0" or "7_3.batch".
// An array's id with no indexes means all of its elements.
type Ref struct {
	ID      ID      `json:"id"`
	Indexes Indexes `json:"indexes,omitzero"`
	Step    *StepID `json:"step,omitzero"`
}

// ParseRef reads one reference.
func ParseRef(text string) (Ref, error) {
	bad := fmt.Errorf("%.40q is not a job id; write one like 42, 42_3 or 42.0", text)
	whole, step, hasStep := strings.Cut(strings.TrimSpace(text), ".")
	number, indexes, hasIndexes := strings.Cut(whole, "_")
	id, err := strconv.ParseUint(number, 10, 62)
	if err != nil {
		return Ref{}, bad
	}
	ref := Ref{ID: ID(id)}
	if hasIndexes && indexes != "*" {
		list, _, _ := strings.Cut(indexes, "%")
		ref.Indexes, err = ParseIndexes(list)
		if errors.Is(err, ErrScattered) {
			return Ref{}, err
		}
		if err != nil {
			return Ref{}, bad
		}
	}
	if hasStep {
		n, err := strconv.ParseUint(step, 10, 31)
		switch {
		case step == BatchStep.String():
			ref.Step = new(BatchStep)
		case step == ExternStep.String():
			ref.Step = new(ExternStep)
		case err != nil:
			return Ref{}, bad
		default:
			ref.Step = new(StepID(n))
		}
	}
	return ref, nil
}

// ParseRefs reads references separated by commas; those inside brackets belong to an array's indexes.
func ParseRefs(text string) ([]Ref, error) {
	inBrackets := false
	var refs []Ref
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool {
		if r == '[' || r == ']' {
			inBrackets = r == '['
		}
		return !inBrackets && (r == ',' || r == ' ')
	}) {
		ref, err := ParseRef(word)
		if err != nil {
			return nil, err
		}
		refs = append(refs, ref)
	}
	return refs, nil
}

func (r Ref) String() string {
	text := strconv.FormatInt(int64(r.ID), 10)
	if r.Indexes.Len() == 1 {
		text += "_" + r.Indexes.String()
	} else if len(r.Indexes) > 0 {
		text += "_[" + r.Indexes.String() + "]"
	}
	if r.Step != nil {
		text += "." + r.Step.String()
	}
	return text
}

// Select returns j if r names it, and otherwise nil. Of an array's shared
// record it returns a copy that holds only the elements named.
func (r Ref) Select(j *Job) *Job {
	inArray := j.Array != nil && j.Array.ID == r.ID
	namesWhole := len(r.Indexes) == 0 && (j.ID == r.ID || inArray)
	namesElement := inArray && !j.Array.Shared() && r.Indexes.Has(j.Array.Index)
	switch {
	case namesWhole || namesElement:
		return j
	case !inArray || !j.Array.Shared():
		return nil
	}
	named := r.Indexes.Intersect(j.Array.Waiting)
	if len(named) == 0 {
		return nil
	}
	part := *j
	array := *j.Array
	part.Array = &array
	array.Waiting = nil
	if named.Len() == 1 {
		array.Index = named[0].First
	} else {
		array.Waiting = named
	}
	return &part
}
