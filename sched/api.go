package sched

import (
	"errors"
	"time"

	"skerry/job"
)

// Cluster is the nodes, settings and reservations, indexed for scheduling.
type Cluster struct{}

// NewCluster indexes its arguments.
func NewCluster([]Node, Policy, []job.Reservation) *Cluster { return &Cluster{} }

// CountsQueued reports whether Admit needs a snapshot's jobs.
func (*Cluster) CountsQueued() bool { return false }

// Snapshot is everything that a decision depends on.
type Snapshot struct {
	Cluster          *Cluster
	Running, Pending []*job.Job
	Ledger           Ledger
}

// Ledger is each user's past usage.
type Ledger struct{}

// Charged returns the ledger after a run has ended.
func (l Ledger) Charged(*Cluster, *job.Job) Ledger { return l }

var errUnwritten = errors.New("the scheduler is not written yet")

// Pass decides what starts now.
func Pass(_ time.Time, s Snapshot) Plan { return Plan{Waits: make([]job.Wait, len(s.Pending))} }

// Admit refuses a job that can never run.
func Admit(time.Time, Snapshot, *job.Job) (partition string, limit time.Duration, err error) {
	return "", 0, errUnwritten
}

// Explain says why a job waits.
func Explain(time.Time, Snapshot, job.ID) Explanation { return Explanation{} }

// Estimates is a pass's Waits, with more start times.
func Estimates(now time.Time, s Snapshot) []job.Wait { return Pass(now, s).Waits }

// Standings lists each user's usage.
func Standings(time.Time, Snapshot) []Standing { return nil }

// CanExtend checks a running job's new time limit.
func CanExtend(time.Time, Snapshot, job.ID, time.Duration) error { return errUnwritten }

// PlaceReservation checks or picks a reservation's nodes.
func PlaceReservation(now time.Time, s Snapshot, r job.Reservation, count int, partition string, ignoreJobs bool) ([]string, error) {
	return nil, errUnwritten
}

// PlanStep lays a step out in its job.
func PlanStep(*Cluster, *job.Job, job.StepRequest) (step *job.Step, blockedBy []job.StepID, err error) {
	return nil, nil, errUnwritten
}

// StepFits rechecks a planned step.
func StepFits(*job.Job, *job.Step) bool { return false }

// Need is the least that a waiting job asks for.
func Need(*job.Job) job.Amount { return job.Amount{} }
