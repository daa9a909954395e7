package job

import (
	"fmt"
	"time"
)

// IdleWarning tells the owner of a run that it will be ended if all of its GPUs stay idle.
// Its times are on the run's clock, which stands still during a suspension.
type IdleWarning struct {
	// Since is when the last of the GPUs fell idle, and End is when the run is ended if none is used again.
	Since time.Duration `json:"since,omitzero"`
	End   time.Duration `json:"end"`
	// At is when the warning was given.
	At time.Duration `json:"at"`
}

// Sentence words the warning for the job's output, mail and `skerry why`.
func (w IdleWarning) Sentence(j *Job) string {
	idle := FormatDuration((w.At - w.Since).Round(time.Second))
	left := FormatDuration((w.End - w.At).Round(time.Second))
	return fmt.Sprintf("Job %s has left its GPUs idle for %s, and will be ended if it leaves them so for another %s.",
		j.Label(), idle, left)
}
