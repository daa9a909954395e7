package usage

// Hours is the part of a [Total] that is kept for each run, so that a long history can be summed quickly.
type Hours struct {
	// These three count what was allocated.
	CPU float64
	GPU float64
	GiB float64
	// These two count what was used, and are zero until the run has ended.
	UsedCPU float64
	PeakGiB float64
}

// Hours suits the total of one run.
func (t Total) Hours() Hours {
	return Hours{CPU: t.CPUHours, GPU: t.GPUHours, GiB: t.GiBHours, UsedCPU: t.UsedCPUHours, PeakGiB: t.PeakGiBHours}
}

// AddPart counts a fraction of one run.
func (t *Total) AddPart(hours *Hours, fraction float64, hasEnded bool) {
	t.Runs++
	t.CPUHours += fraction * hours.CPU
	t.GPUHours += fraction * hours.GPU
	t.GiBHours += fraction * hours.GiB
	if hasEnded {
		t.EndedCPUHours += fraction * hours.CPU
		t.EndedGiBHours += fraction * hours.GiB
		t.UsedCPUHours += fraction * hours.UsedCPU
		t.PeakGiBHours += fraction * hours.PeakGiB
	}
}
