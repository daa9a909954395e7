package job

import "errors"

// These are Slurm's stock phrases for a refusal. Scripts match them, so each comes before skerry's own explanation.
const (
	InvalidPartition      = "Invalid partition name specified"
	PartitionDenied       = "User's group not permitted to use this partition"
	InvalidFeature        = "Invalid feature specification"
	InvalidNodeName       = "Invalid node name specified"
	InvalidNodeCount      = "Node count specification invalid"
	InvalidTimeLimit      = "Requested time limit is invalid (missing or exceeds some limit)"
	InvalidTimeMin        = "Invalid time-min specification (exceeds job's time or other limits)"
	InvalidReservation    = "Requested reservation is invalid"
	ReservationDenied     = "Access denied to requested reservation"
	InvalidArray          = "Invalid job array specification"
	InvalidDependency     = "Job dependency problem"
	UnavailableNodes      = "Requested node configuration is not available"
	UnavailableMemory     = UnavailableNodes + ": Memory specification can not be satisfied"
	OverLimit             = "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
	TooManyCPUs           = "More processors requested than permitted"
	UnavailableStepMemory = "Memory required by task is not available"
)

// PhrasedError is a refusal together with Slurm's phrase for its kind. Its own text lacks the phrase, which only
// the answer to one of Slurm's commands needs.
type PhrasedError struct {
	Phrase string
	Err    error
}

func (e *PhrasedError) Error() string { return e.Err.Error() }

func (e *PhrasedError) Unwrap() error { return e.Err }

// WithPhrase gives an error a phrase, unless it is nil or has one.
func WithPhrase(phrase string, err error) error {
	if _, hasOne := errors.AsType[*PhrasedError](err); hasOne || err == nil {
		return err
	}
	return &PhrasedError{Phrase: phrase, Err: err}
}

// PhrasedText is the text of an error, after its phrase if it has one.
func PhrasedText(err error) string {
	if phrased, hasOne := errors.AsType[*PhrasedError](err); hasOne {
		return phrased.Phrase + ": " + err.Error()
	}
	return err.Error()
}
