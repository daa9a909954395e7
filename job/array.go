package job

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// Array ties a job to its array. Elements that wait share the record whose ID is
// the array's; each leaves it when it starts or is changed, and the last takes its ID.
type Array struct {
	ID      ID      `json:"id"`
	Index   int     `json:"index,omitzero"`   // Of a single element.
	Waiting Indexes `json:"waiting,omitzero"` // Set only on the shared record.
	Limit   int     `json:"limit,omitzero"`   // How many may run at once; zero is any number.

	// The array as submitted.
	Count int `json:"count,omitzero"`
	Min   int `json:"min,omitzero"`
	Max   int `json:"max,omitzero"`
	Step  int `json:"step,omitzero"`
	// Part counts the elements of an array that reruns only some of an earlier one's. The four fields above then
	// describe the earlier array, so that a script which divides its work by them does the same work again.
	Part int `json:"part,omitzero" format:"2,optional"`
}

// Size is how many elements the array was given.
func (a *Array) Size() int { return cmp.Or(a.Part, a.Count) }

// ExampleIndex is an index that the array has, for a hint. A rerun of some elements may lack Min.
func (a *Array) ExampleIndex() int {
	if a.Part > 0 {
		return a.Indexes().First()
	}
	return a.Min
}

// Shared reports whether this is the record of an array's waiting elements. It accepts nil.
func (a *Array) Shared() bool { return a != nil && len(a.Waiting) > 0 }

func (a *Array) label() string {
	switch {
	case !a.Shared():
		return strconv.Itoa(a.Index)
	case a.Limit > 0:
		return fmt.Sprintf("[%s%%%d]", a.Waiting, a.Limit)
	}
	return "[" + a.Waiting.String() + "]"
}

// ParseArray reads the value of --array, such as "1-9:2,20%4".
func ParseArray(text string) (*Array, error) {
	list, limit, limited := strings.Cut(text, "%")
	waiting, err := ParseIndexes(list)
	if err != nil {
		return nil, err
	}
	a := &Array{
		Waiting: waiting,
		Count:   waiting.Len(),
		Min:     waiting.First(),
		Max:     waiting.Last(),
		Step:    1,
	}
	if len(waiting) == 1 {
		a.Step = waiting[0].Step
	}
	if limited {
		a.Limit, err = strconv.Atoi(strings.TrimSpace(limit))
		if err != nil || a.Limit < 0 {
			return nil, fmt.Errorf("%.40q after %% is not a count; write an array like 1-100%%10", limit)
		}
	}
	return a, nil
}

// Elements is how many jobs a record stands for.
func (j *Job) Elements() int {
	if j.Array.Shared() {
		return j.Array.Waiting.Len()
	}
	return 1
}

// Indexes lists the elements that a record of an array stands for.
func (a *Array) Indexes() Indexes {
	if a.Shared() {
		return a.Waiting
	}
	return Indexes{singleIndex(a.Index)}
}
