package job

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func drawIndexes(t *rapid.T) Indexes {
	var set Indexes
	next := 0
	for range rapid.IntRange(0, 4).Draw(t, "ranges") {
		r := IndexRange{First: next + rapid.IntRange(0, 6).Draw(t, "gap"), Step: rapid.IntRange(1, 6).Draw(t, "step")}
		mostSteps := rapid.SampledFrom([]int{12, 12, 2 * maxWrittenOut}).Draw(t, "most steps")
		r.Last = r.First + r.Step*rapid.IntRange(0, mostSteps).Draw(t, "steps")
		set = append(set, r)
		next = r.Last + 1
	}
	return set
}

func TestSetOperationsAgreeWithTheirElements(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			a := drawIndexes(t)
			b := drawIndexes(t)
			var both, onlyA []int
			for i := range a.All() {
				if b.Has(i) {
					both = append(both, i)
				} else {
					onlyA = append(onlyA, i)
				}
			}
			if a.Overlaps(b) != (len(both) > 0) {
				t.Fatalf("%v and %v have %v in common", a, b, both)
			}
			for name, pair := range map[string][2]Indexes{
				"intersection": {a.Intersect(b), IndexesOf(both)},
				"difference":   {a.Subtract(b), IndexesOf(onlyA)},
				"union":        {Union(b, a.Subtract(b)), IndexesOf(slices.AppendSeq(onlyA, b.All()))},
				"overlap":      {Union(a, b, a), IndexesOf(slices.AppendSeq(slices.Collect(a.All()), b.All()))},
			} {
				if !slices.Equal(pair[0], pair[1]) {
					t.Fatalf("the %s of %v and %v is %#v, want %#v", name, a, b, pair[0], pair[1])
				}
			}
		}
	})
}

func TestLargeRangesAreNotWrittenOut(t *testing.T) {
	all := Indexes{{First: 1, Last: MaxArraySize, Step: 1}}
	odd := Indexes{{First: 1, Last: MaxArraySize - 1, Step: 2}}
	allocations := testing.AllocsPerRun(1, func() {
		if even := all.Subtract(odd); even.Len() != MaxArraySize/2 || all.Intersect(odd)[0] != odd[0] {
			t.Errorf("the even indexes are %v", even)
		}
	})
	if allocations > 10 {
		t.Errorf("that took %v allocations", allocations)
	}
}

func TestASetHoldsExactlyItsIndexes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all := slices.Collect(drawIndexes(t).All())
		set := IndexesOf(slices.Clone(all))
		if !slices.Equal(slices.Collect(set.All()), all) || set.Check() != nil || len(set) > len(set.Runs()) {
			t.Fatalf("%v became %v", all, set)
		}
	})
}

func TestOnlyALargeSetKeepsStridesAmongOtherRanges(t *testing.T) {
	for text, want := range map[string]string{
		"1-9:2,2":                 "1-3,5,7,9",
		"1-1000000:2,2":           "1-3,5-999999:2",
		"2000000,0-999999:7":      "0-999999:7,2000000",
		"1-1000000:2,2-1000000:2": "1-1000000",
		"1-500000,7-900000:10":    "1-500000,500007-899997:10",
	} {
		if set, err := ParseIndexes(text); err != nil || set.String() != want {
			t.Errorf("%s gave %.60s and %v, want %s", text, set, err, want)
		}
	}
}

func TestOnlyASetThatNoCommandLineCouldListIsTooScattered(t *testing.T) {
	if _, err := ParseRef("7_[1-1000000:3,2-1000000:3]"); !errors.Is(err, ErrScattered) {
		t.Errorf("interleaved strides gave %v", err)
	}
	const longestArgument = 128 << 10
	var list strings.Builder
	for i := 0; list.Len() < longestArgument; i++ {
		list.WriteString(strconv.Itoa(i*5/2) + ",") // The gaps alternate, so there is no stride.
	}
	if _, err := ParseIndexes(list.String()); err != nil {
		t.Error(err)
	}
}

func TestReferencesToOneArrayAreMerged(t *testing.T) {
	refs, _ := ParseRefs("7_1,7_[2-3],8_1,8,7_99")
	set := NewRefSet(refs)
	waiting := &Job{ID: 7, Array: &Array{ID: 7, Waiting: Indexes{{First: 2, Last: 50, Step: 1}}}}
	if got := set.Select(waiting).Label(); got != "7_[2-3]" {
		t.Errorf("selected %s", got)
	}
	if set.Select(&Job{ID: 9, Array: &Array{ID: 8, Index: 5}}) == nil || set.Select(&Job{ID: 9}) != nil {
		t.Error("a whole array is not matched by its elements alone")
	}
	more, _ := ParseRef("7_[3-5]")
	if added, _ := set.Add(more); added.String() != "7_[4-5]" {
		t.Errorf("%v was new", added)
	}
	if _, isNew := set.Add(more); isNew {
		t.Error("it was new twice")
	}
}
