package sched

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"skerry/job"
)

const (
	// forgetAfter bounds the ledger: by then nothing is left of a user's usage.
	forgetAfter = 52 * halfLife
	// recentRuns is how many of a user's runs the guess at the next one's length is made from.
	recentRuns = 2
)

// Ledger is each user's past usage and latest run times. Its zero value is empty, and no method changes it.
// It is part of the replicated state, so what a run is charged may change only with a new format.
type Ledger struct {
	Accounts []*Account `json:"accounts,omitzero"` // They are in the order of their UIDs.
	Total    Decaying   `json:"total,omitzero"`
}

// Account is what the ledger has on one user.
type Account struct {
	UID       uint32    `json:"uid"`
	User      string    `json:"user"`
	Usage     Decaying  `json:"usage"`
	LastStart time.Time `json:"last_start"`
	// Recent has the runs of the jobs that were submitted last, the latest first.
	Recent []PastRun `json:"recent,omitzero"`
}

// PastRun is how long a job ran.
type PastRun struct {
	Job     job.ID        `json:"job"`
	Elapsed time.Duration `json:"elapsed"`
}

// weight is how many CPUs an amount is charged as: its largest fraction of anything that the cluster has,
// times the cluster's CPUs. Licences do not count: a cluster has few, so one would weigh as much as many nodes.
func (c *Cluster) weight(a *job.Amount) float64 {
	largest := 0.0
	for resource, total := range c.total.All() {
		if held := a.Of(resource); held != 0 && resource != job.CPU && !resource.OfCluster() {
			largest = max(largest, float64(held)/float64(max(total, held, 1)))
		}
	}
	// The CPUs are taken as they are, since a fraction of them would come back rounded.
	return max(float64(a.CPUs), largest*float64(c.total.CPUs))
}

// weightOfNeed is weight for a job that has no cards yet. A share counts as its fraction of the largest.
func (c *Cluster) weightOfNeed(need *job.Amount) float64 {
	weight := c.weight(need)
	if share := need.Others.Of(job.GPUMemory); share > 0 && c.largestGPU > 0 && c.total.GPUs > 0 {
		cards := float64(share) / float64(c.largestGPU)
		weight = max(weight, min(1, cards/float64(c.total.GPUs))*float64(c.total.CPUs))
	}
	return weight
}

// find returns the index at which a user's account is, or would be.
func (l Ledger) find(uid uint32) (index int, found bool) {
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
	held := j.Allocation.Total()
	used := Decaying{Seconds: float64(c.weight(&held) * d.accrued(elapsed)), At: j.Ended}

	accounts, account := l.withAccountCopied(j.User.UID, j.Ended)
	account.User = j.User.Name
	account.Usage = d.sum(account.Usage, used)
	if j.Started.After(account.LastStart) {
		account.LastStart = j.Started
	}
	if preemptedFor(j) == 0 { // A run that was cut short says nothing of the next.
		recent := append([]PastRun{{Job: j.ID, Elapsed: elapsed}}, account.Recent...)
		slices.SortStableFunc(recent, func(a, b PastRun) int { return cmp.Compare(b.Job, a.Job) })
		account.Recent = recent[:min(recentRuns, len(recent))]
	}
	return Ledger{Accounts: accounts, Total: d.sum(l.Total, used)}
}

// withAccountCopied returns a new list of accounts, and the user's own in it, which the caller may change.
// When it has to add one, it drops those that are long unused.
func (l Ledger) withAccountCopied(uid uint32, now time.Time) (accounts []*Account, own *Account) {
	accounts = slices.Clone(l.Accounts)
	at, found := l.find(uid)
	if found {
		accounts[at] = new(*accounts[at])
		return accounts, accounts[at]
	}
	own = &Account{UID: uid}
	accounts = slices.Insert(accounts, at, own)
	isForgotten := func(a *Account) bool { return a != own && now.Sub(a.Usage.At) > forgetAfter }
	return slices.DeleteFunc(accounts, isForgotten), own
}

// isUncharged reports whether a job of a snapshot's Running is still adding to its owner's usage.
func isUncharged(j *job.Job) bool { return j.State.Active() && j.Ended.IsZero() }

// Standing is one user's recent usage, for sshare and sprio.
type Standing struct {
	User string `json:"user"`
	UID  uint32 `json:"uid"`
	// Usage is decayed CPU-seconds, with each job charged for its largest fraction of any resource.
	Usage float64 `json:"usage"`
	// Fraction is the user's part of everyone's usage.
	Fraction float64 `json:"fraction"`
}

// Standings lists everyone with usage or jobs, by name.
func Standings(now time.Time, s Snapshot) []Standing {
	byUID := map[uint32]Standing{}
	total := 0.0
	add := func(uid uint32, name string, usage float64) {
		byUID[uid] = Standing{User: name, UID: uid, Usage: byUID[uid].Usage + usage}
		total += usage
	}
	for _, account := range s.Ledger.Accounts {
		add(account.UID, account.User, account.Usage.at(now))
	}
	for _, j := range s.Running {
		if isUncharged(j) {
			held := j.Allocation.Total()
			add(j.User.UID, j.User.Name, s.Cluster.weight(&held)*accrued(j.Elapsed(now)))
		}
	}
	for _, j := range s.Pending {
		add(j.User.UID, j.User.Name, 0)
	}
	standings := slices.SortedFunc(maps.Values(byUID), func(a, b Standing) int {
		return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.UID, b.UID))
	})
	if total > 0 {
		for i := range standings {
			standings[i].Fraction = standings[i].Usage / total
		}
	}
	return standings
}
