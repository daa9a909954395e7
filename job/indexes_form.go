package job

// This file gives a set of indexes its normal form, which depends only on the indexes and not on how they came about.
//
// A set that is evenly spaced throughout is one range. Any other small set is runs of consecutive indexes, which is
// how Slurm prints it. A large one keeps its strides: each range is as long as it can be, from the lowest index up.

// maxWrittenOut is the most ranges that a set may come to by having its strides written out.
const maxWrittenOut = 1000

// indexBuilder collects rising indexes into as few ranges as it can.
// Its last range may be a pair of distant indexes, which becomes a stride only if a third one follows in step.
type indexBuilder struct{ ranges Indexes }

// addIndex takes an index above all that came before.
func (b *indexBuilder) addIndex(index int) {
	if len(b.ranges) > 0 && b.last().Last+b.last().Step == index {
		b.last().Last = index
		return
	}
	b.splitDistantPair()
	if len(b.ranges) > 0 && b.last().First == b.last().Last {
		b.last().Step = index - b.last().First
		b.last().Last = index
		return
	}
	b.ranges = append(b.ranges, singleIndex(index))
}

// addRange takes a range above all that came before. Its first few indexes settle how it joins them.
func (b *indexBuilder) addRange(r IndexRange) {
	for index := r.First; index <= r.Last; index += r.Step {
		b.addIndex(index)
		if b.last().Step == r.Step {
			b.last().Last = r.Last
			return
		}
	}
}

func (b *indexBuilder) last() *IndexRange { return &b.ranges[len(b.ranges)-1] }

func (b *indexBuilder) splitDistantPair() {
	if len(b.ranges) == 0 {
		return
	}
	pair := *b.last()
	if pair.Step > 1 && pair.First+pair.Step == pair.Last {
		*b.last() = singleIndex(pair.First)
		b.ranges = append(b.ranges, singleIndex(pair.Last))
	}
}

// normalForm returns the set. The builder must not be used afterwards.
func (b *indexBuilder) normalForm() Indexes {
	b.splitDistantPair()
	writtenOut := 0
	for _, r := range b.ranges {
		if r.Step == 1 {
			writtenOut++
		} else {
			writtenOut += r.len()
		}
	}
	hasStrides := writtenOut > len(b.ranges)
	if hasStrides && len(b.ranges) > 1 && writtenOut <= maxWrittenOut {
		return b.ranges.Runs()
	}
	return b.ranges
}

// Runs returns the set with every stride written out, which may take a range for each index.
func (s Indexes) Runs() Indexes {
	var runs Indexes
	for _, r := range s {
		if r.Step == 1 {
			runs = appendRun(runs, r.First, r.Last)
			continue
		}
		for index := r.First; index <= r.Last; index += r.Step {
			runs = appendRun(runs, index, index)
		}
	}
	return runs
}

// appendRun adds consecutive indexes, and joins them to the last run if they follow it.
func appendRun(runs Indexes, first, last int) Indexes {
	if n := len(runs); n > 0 && runs[n-1].Last == first-1 {
		runs[n-1].Last = last
		return runs
	}
	return append(runs, IndexRange{First: first, Last: last, Step: 1})
}
