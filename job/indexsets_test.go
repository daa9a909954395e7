package job

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func drawIndexes(t *rapid.T) Indexes {
	var set Indexes
	next := 0
	for range rapid.IntRange(0, 4).Draw(t, "ranges") {
		r := IndexRange{First: next + rapid.IntRange(0, 6).Draw(t, "gap"), Step: rapid.IntRange(1, 6).Draw(t, "step")}
		r.Last = r.First + r.Step*rapid.IntRange(0, 12).Draw(t, "steps")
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
			for name, pair := range map[string][2]Indexes{
				"intersection": {a.Intersect(b), IndexesOf(both)},
				"difference":   {a.Subtract(b), IndexesOf(onlyA)},
				"union":        {Union(b, a.Subtract(b)), IndexesOf(slices.AppendSeq(onlyA, b.All()))},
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
