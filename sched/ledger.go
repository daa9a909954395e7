package sched

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"skerry/job"
)

// forgetAfter bounds the ledger: by then nothing is left of a user's usage.
const forgetAfter = 52 * halfLife

// Ledger is each user's past usage and latest run times. Its zero value is empty, and no method changes it.
type Ledger struct {
	Accounts []*Account `json:"accounts,omitzero"` // By rising UID.
	Total    Decaying   `json:"total,omitzero"`
}

// Account is one user's line in the ledger.
type Account struct {
	UID       uint32    `json:"uid"`
	User      string    `json:"user"`
	Usage     Decaying  `json:"usage"`
	LastStart time.Time `json:"last_start"`
	Recent    []PastRun `json:"recent,omitzero"` // Of the two jobs submitted last.
}

// PastRun is how long a job ran.
type PastRun struct {
	Job     job.ID        `json:"job"`
	Elapsed time.Duration `json:"elapsed"`
}

// Decaying is CPU-seconds that halve every week.
type Decaying struct {
	Seconds float64   `json:"seconds"`
	At      time.Time `json:"at"`
}

func (u Decaying) at(now time.Time) float64 { return u.Seconds * remaining(now.Sub(u.At)) }

func (d decay) sum(earlier, later Decaying) Decaying {
	if later.At.Before(earlier.At) {
		earlier, later = later, earlier
	}
	left := float64(earlier.Seconds * d.remaining(later.At.Sub(earlier.At)))
	return Decaying{left + later.Seconds, later.At}
}

// weight is the CPUs that an amount is charged as: its largest fraction of the cluster's CPUs, memory and GPUs.
func (c *Cluster) weight(a job.Amount) float64 {
	fraction := max(float64(a.Memory)/float64(max(c.total.Memory, a.Memory, 1)), float64(a.GPUs)/float64(max(c.total.GPUs, a.GPUs, 1)))
	return max(float64(a.CPUs), fraction*float64(c.total.CPUs))
}

func (l Ledger) find(uid uint32) (int, bool) {
	return slices.BinarySearchFunc(l.Accounts, uid, func(a *Account, uid uint32) int { return cmp.Compare(a.UID, uid) })
}

// Charged returns the ledger after a run has ended. The job must still have that run's Allocation, Started and Ended.
func (l Ledger) Charged(c *Cluster, j *job.Job) Ledger { return l.charged(c, j, portableDecay) }

// ChargedInFormat1 is Charged for a log entry of format 1, whose result may differ between processors.
func (l Ledger) ChargedInFormat1(c *Cluster, j *job.Job) Ledger { return l.charged(c, j, format1Decay) }

func (l Ledger) charged(c *Cluster, j *job.Job, d decay) Ledger {
	if j.Started.IsZero() || j.Ended.IsZero() {
		return l
	}
	elapsed := j.Elapsed(j.Ended)
	used := Decaying{float64(c.weight(j.Allocation.Total()) * d.accrued(elapsed)), j.Ended}
	a := Account{UID: j.User.UID}
	at, found := l.find(a.UID)
	accounts := slices.Clone(l.Accounts)
	if found {
		a, accounts[at] = *accounts[at], &a
	} else {
		accounts = slices.DeleteFunc(slices.Insert(accounts, at, &a), func(old *Account) bool {
			return old != &a && j.Ended.Sub(old.Usage.At) > forgetAfter
		})
	}
	a.User, a.Usage = j.User.Name, d.sum(a.Usage, used)
	if j.Started.After(a.LastStart) {
		a.LastStart = j.Started
	}
	if preemptedFor(j) == 0 { // A run that was cut short says nothing of the next.
		a.Recent = append([]PastRun{{j.ID, elapsed}}, a.Recent...)
		slices.SortStableFunc(a.Recent, func(x, y PastRun) int { return cmp.Compare(y.Job, x.Job) })
		a.Recent = a.Recent[:min(2, len(a.Recent))]
	}
	return Ledger{accounts, d.sum(l.Total, used)}
}

// unbilled reports whether a job of a snapshot's Running is still adding to its owner's usage.
func unbilled(j *job.Job) bool { return j.State.Active() && j.Ended.IsZero() }

// Standing is one user's recent usage, for sshare and sprio.
type Standing struct {
	User string `json:"user"`
	UID  uint32 `json:"uid"`
	// Usage is decayed CPU-seconds, with each job charged by its largest fraction of CPUs, memory and GPUs.
	Usage    float64 `json:"usage"`
	Fraction float64 `json:"fraction"` // Of everyone's usage.
}

// Standings lists everyone with usage or jobs, by name.
func Standings(now time.Time, s Snapshot) []Standing {
	byUID := map[uint32]Standing{}
	total := 0.0
	add := func(uid uint32, name string, usage float64) {
		byUID[uid] = Standing{User: name, UID: uid, Usage: byUID[uid].Usage + usage}
		total += usage
	}
	for _, a := range s.Ledger.Accounts {
		add(a.UID, a.User, a.Usage.at(now))
	}
	for _, j := range s.Running {
		if unbilled(j) {
			add(j.User.UID, j.User.Name, s.Cluster.weight(j.Allocation.Total())*accrued(j.Elapsed(now)))
		}
	}
	for _, j := range s.Pending {
		add(j.User.UID, j.User.Name, 0)
	}
	list := slices.SortedFunc(maps.Values(byUID), func(a, b Standing) int { return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.UID, b.UID)) })
	for i := range list {
		if total > 0 {
			list[i].Fraction = list[i].Usage / total
		}
	}
	return list
}
