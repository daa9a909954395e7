package tuning

// The percentages are values of GOGC: the garbage that may gather, relative to the live heap.
const (
	defaultGCPercent = 100
	idleGCPercent    = 50
	minGCPercent     = 5

	// idleCores is the load below which a process counts as idle.
	idleCores = 0.01
	// ampleGarbage is how many bytes of garbage a large heap gets, unless that is less than minGCPercent.
	ampleGarbage = 14 << 20
)

// gcPercentFor returns the GOGC for a load. Go's default suits a small heap that is in use. An idle process can
// afford to collect more often, and a large one should not double its memory.
func gcPercentFor(l load) int {
	switch {
	case l.cores < idleCores && l.liveHeap < largeHeap:
		return idleGCPercent
	case l.liveHeap <= ampleGarbage:
		return defaultGCPercent
	default:
		return max(minGCPercent, int(100*ampleGarbage/l.liveHeap))
	}
}
