package job

// State is one of Slurm's job states, which steps have too.
//
// A job is Pending, then Running, perhaps with spells of Suspended, and then Completing until its nodes have cleaned
// up. After that it is in a final state, or Pending again if it was requeued. A job that never starts goes straight
// from Pending to a final state.
type State string

// These states are not final.
const (
	Pending    State = "PENDING"
	Running    State = "RUNNING"
	Suspended  State = "SUSPENDED"
	Completing State = "COMPLETING"
)

// These states are final. History has Requeued for a run that was followed by another.
const (
	Completed   State = "COMPLETED"
	Failed      State = "FAILED"
	Cancelled   State = "CANCELLED"
	Timeout     State = "TIMEOUT"
	OutOfMemory State = "OUT_OF_MEMORY"
	NodeFail    State = "NODE_FAIL"
	Preempted   State = "PREEMPTED"
	Deadline    State = "DEADLINE"
	Requeued    State = "REQUEUED"
)

// Ended reports whether the state is final. A state from a newer release, whose name is not known, counts as final.
func (s State) Ended() bool { return s != Pending && !s.Active() }

// Active reports whether the job has started and not yet ended.
func (s State) Active() bool { return s == Running || s == Suspended || s == Completing }
