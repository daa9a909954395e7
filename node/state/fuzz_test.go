package state

import (
	"bytes"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/schema"
	"skerry/sched"
)

// busyState has jobs in every state, so that a random entry has something to act on.
func busyState(t *testing.T) *State {
	r := newRig(t)
	r.submit("array=1-6")
	r.submit("array=1-4", "after=aftercorr:1")
	r.submit("requeue=leased")
	r.submit("after=afterok:3")
	r.submit("after=singleton")
	r.runToEnd("1_1", 0)
	r.runToEnd("1_2", 3)
	r.startJob("1_3", "n1", "n2")
	r.startJob("3", "n1")
	step := job.Step{Overlap: true, Allocs: []job.StepAlloc{{Node: "n1"}}}
	r.applyEntry(Entry{StepCreated: &NewStep{Run: job.Run{Job: 3}, Step: step}})
	return r.State
}

// requireSound checks what a voter needs of a state: its snapshot opens, and gives the same state.
func requireSound(t testing.TB, s *State) {
	snapshot := snapshotOf(t, s)
	restored, err := Restore(bytes.NewReader(snapshot))
	if err != nil {
		t.Fatal(err)
	}
	requireSameRecords(t, snapshotOf(t, restored), snapshot)
}

// To search for longer: go test ./node/state -run '^$' -fuzz FuzzApply
func FuzzApply(f *testing.F) {
	g := generator{rand.New(rand.NewPCG(0, 0))}
	for range 100 {
		f.Add(wire.Marshal(g.entry(nil)), wire.Marshal(g.entry(nil)))
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		s := busyState(t)
		for _, data := range [][]byte{first, second} {
			if e, err := Decode(data); err == nil {
				wire.Marshal(s.Apply(e).Rows)
			}
		}
		requireSound(t, s)
	})
}

var seeds = flag.Uint64("seeds", 300, "how many series of random entries to apply")

func TestNoEntryStopsAVoter(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g := generator{rand.New(rand.NewPCG(seed, 1))}
			s := busyState(t)
			if seed%50 == 0 {
				s = New()
			}
			for range 100 {
				e, err := Decode(wire.Marshal(g.entry(s)))
				if err != nil {
					t.Fatal(err)
				}
				wire.Marshal(s.Apply(e).Rows)
			}
			requireSound(t, s)
		})
	}
}

// generator fills any type at random, mostly from the few values that mean something in a busyState.
type generator struct{ *rand.Rand }

func (g generator) entry(s *State) *Entry {
	e := &Entry{Format: 1 + g.IntN(schema.Format), By: admin}
	g.fill(reflect.ValueOf(&e.At).Elem(), "")
	var events []reflect.Value
	for field, value := range reflect.ValueOf(e).Elem().Fields() {
		if !slices.Contains([]string{"Format", "At", "Call", "By"}, field.Name) {
			events = append(events, value)
		}
	}
	for range 1 + g.IntN(10)/9 {
		g.fill(events[g.IntN(len(events))], "")
	}
	if s != nil {
		g.aim(e, s)
	}
	return e
}

// aim makes an event fit the state well enough to get past its first checks.
func (g generator) aim(e *Entry, s *State) {
	if p := e.Planned; p != nil {
		p.Edits = s.Edits
		for _, j := range s.Pending() {
			start := sched.Start{Job: j.ID, Allocation: job.Allocation{{Node: oneOf(g, "n1", "n2")}}}
			if j.Array.Shared() {
				start.Index = &j.Array.Waiting[0].First
			}
			if g.IntN(2) == 0 {
				p.Starts = append(p.Starts, start)
			}
		}
	}
	if sub := e.Submitted; sub != nil && g.IntN(4) > 0 {
		sub.Job.Allocation = nil
		sub.Job.Steps = nil
	}
	booked := s.Booked()
	if r := e.Reported; r != nil && len(booked) > 0 {
		run := oneOf(g, booked...).Run()
		r.Node = oneOf(g, "n1", "n2")
		r.NotStarted = append(r.NotStarted, run)
		for i := range r.Retries {
			r.Retries[i].Run = run
		}
		for range 3 {
			var event contract.Event
			g.fill(reflect.ValueOf(&event).Elem(), "")
			event.Run = run
			r.Events = append(r.Events, event)
		}
	}
}

func oneOf[T any](g generator, values ...T) T { return values[g.IntN(len(values))] }

func (g generator) fill(v reflect.Value, name string) {
	switch p := v.Addr().Interface().(type) {
	case *time.Time:
		*p = time.Date(oneOf(g, 2030, 2030, 2030, 1000, 9999, 12000), 1, 1, 0, g.IntN(9), 0, 0, time.UTC)
		return
	case *job.Indexes:
		if g.IntN(8) > 0 {
			*p, _ = job.ParseIndexes(oneOf(g, "1", "3", "2-4", "0-8:2", "4,6", "1-6"))
			return
		}
	}
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(g.IntN(2) == 0)
	case reflect.Int, reflect.Int64:
		v.SetInt(oneOf[int64](g, -2, -1, -1, 0, 0, 1, 1, 2, 3, 3, 4, 6, 8, math.MaxInt64, math.MinInt64))
	case reflect.Uint16, reflect.Uint32, reflect.Uint64:
		v.SetUint(oneOf[uint64](g, 0, 1, 2, 1000))
	case reflect.String:
		v.SetString(oneOf(g, strings.Fields(wordsFor(v.Type().Name(), name))...))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		g.fill(v.Elem(), name)
	case reflect.Slice:
		count := 1 + g.IntN(2)
		v.Set(reflect.MakeSlice(v.Type(), count, count))
		for i := range count {
			if v.Index(i).Kind() != reflect.Pointer || g.IntN(4) > 0 {
				g.fill(v.Index(i), name)
			}
		}
	case reflect.Map:
		key := reflect.New(v.Type().Key()).Elem()
		value := reflect.New(v.Type().Elem()).Elem()
		g.fill(key, name)
		g.fill(value, name)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && (g.IntN(2) == 0 || field.Name == "ID" || field.Name == "Name") {
				g.fill(value, field.Name)
			}
		}
	}
}

func wordsFor(typeName, field string) string {
	switch {
	case typeName == "State":
		return "PENDING RUNNING SUSPENDED COMPLETING COMPLETED NODE_FAIL odd"
	case typeName == "CauseKind":
		return "cancelled requeued preempted time_limit memory node_silent node_lost " +
			"lease node_fault launch task job_ended odd"
	case typeName == "ConditionKind":
		return "after afterany afterok afternotok aftercorr aftercorr singleton odd"
	case typeName == "Verdict":
		return "met never odd"
	case strings.HasSuffix(typeName, "Verb"):
		return "hold uhold release requeue requeuehold suspend resume drain down delete odd"
	case typeName == "Requeue":
		return "leased never odd"
	case field == "SMT":
		return "threads cores first odd"
	}
	return "n1 n1 n2 n2 n3 disk"
}
