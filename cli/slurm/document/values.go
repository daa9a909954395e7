package document

// This file has the forms in which Slurm writes numbers, times and exits.

import (
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
)

// Object is one JSON object. Its fields are written in the order of their names.
type Object = map[string]any

// Number is a number that may also be unset or infinite.
type Number[N int64 | float64] struct {
	Set      bool `json:"set"`
	Infinite bool `json:"infinite"`
	Number   N    `json:"number"`
}

// Unset is a number that has no value, and Infinite is one that has no bound.
var (
	Unset    = Number[int64]{}
	Infinite = Number[int64]{Infinite: true}
)

type integer interface{ ~int | ~int64 }

// Set is a whole number that has a value.
func Set[N integer](n N) Number[int64] { return Number[int64]{Set: true, Number: int64(n)} }

// SetFraction is a fraction that has a value.
func SetFraction(value float64) Number[float64] { return Number[float64]{Set: true, Number: value} }

// SetOr is for the numbers in which skerry's zero means that none was given.
func SetOr[N integer](n N, none Number[int64]) Number[int64] {
	if n == 0 {
		return none
	}
	return Set(n)
}

// Unix is a time in seconds. As in Slurm, one that is not known is zero.
func Unix(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.Unix()
}

// Time is Unix as a Number, which Slurm marks as set even when it is zero.
func Time(t time.Time) Number[int64] { return Set(Unix(t)) }

// Seconds counts whole seconds.
func Seconds(d time.Duration) int64 { return int64(d / time.Second) }

// Minutes counts a time limit in minutes, of which a part counts as one.
func Minutes(d time.Duration) int64 { return int64((d + time.Minute - 1) / time.Minute) }

// List returns its arguments as a list that is empty, and not null, if there are none.
func List[T any](items ...T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// NoFlags is an empty list.
func NoFlags() []string { return List[string]() }

// flag is a word that a list has if it is true.
type flag struct {
	name   string
	isTrue bool
}

func trueFlags(flags []flag) []string {
	names := NoFlags()
	for _, f := range flags {
		if f.isTrue {
			names = append(names, f.name)
		}
	}
	return names
}

// Exit describes how a process ended.
func Exit(exit job.Exit) Object {
	status := "SUCCESS"
	code := Set(exit.Code)
	switch {
	case exit.Signal != 0:
		status = "SIGNALED"
		code = Unset
	case exit.Code != 0:
		status = "ERROR"
	}
	signalName := strings.TrimPrefix(unix.SignalName(syscall.Signal(exit.Signal)), "SIG")
	return Object{
		"status":      List(status),
		"return_code": code,
		"signal":      Object{"id": SetOr(exit.Signal, Unset), "name": signalName},
	}
}

// WithoutNull undoes the "(null)" that the text commands print for an empty value.
func WithoutNull(text string) string {
	if text == "(null)" {
		return ""
	}
	return text
}
