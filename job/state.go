package job

// State is one of Slurm's job states. Clients take a name that they do not know for final.
type State string

// The states of jobs and steps. Requeued is only in history, on a run that was followed by another.
const (
	Pending     State = "PENDING"
	Running     State = "RUNNING"
	Suspended   State = "SUSPENDED"
	Completing  State = "COMPLETING"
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

// Ended reports whether the state is final.
func (s State) Ended() bool { return s != Pending && !s.Active() }

// Active reports whether the job has started and not yet ended.
func (s State) Active() bool { return s == Running || s == Suspended || s == Completing }

// Exit is how a process ended: with a status, or by a signal.
type Exit struct {
	Code   int `json:"code,omitzero"`
	Signal int `json:"signal,omitzero"`
}

// Status is the exit as a shell gives it.
func (e Exit) Status() int {
	if e.Signal != 0 {
		return 128 + e.Signal
	}
	return e.Code
}

// Worse picks the exit that stands for two tasks.
func (e Exit) Worse(other Exit) Exit {
	if other.Status() > e.Status() {
		return other
	}
	return e
}
