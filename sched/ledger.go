package sched

import (
	"cmp"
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

// Ledger is each user's past usage and latest run times, and what each account has spent.
// Its zero value is empty, and no method changes it.
// It is part of the replicated state, so what a run is charged may change only with a new format.
type Ledger struct {
	Users []*UserUsage `json:"accounts,omitzero"` // They are in the order of their UIDs.
	Total Decaying     `json:"total,omitzero"`
	// Spending is in the order of the accounts' names.
	Spending []*Spending `json:"spending,omitzero" format:"2"`
}

// UserUsage is what the ledger has on one user.
type UserUsage struct {
	UID       uint32    `json:"uid"`
	User      string    `json:"user"`
	Usage     Decaying  `json:"usage"`
	LastStart time.Time `json:"last_start"`
	// Recent has the runs of the jobs that were submitted last, the latest first.
	Recent []PastRun `json:"recent,omitzero"`
	// ByAccount has the parts of Usage that were in the cluster's accounts.
	ByAccount []AccountUsage `json:"by_account,omitzero" format:"2"`
}

// AccountUsage is a user's usage in one account.
type AccountUsage struct {
	Account string   `json:"account"`
	Usage   Decaying `json:"usage"`
}

// in is the user's usage in an account or, for the empty name, in none.
func (u *UserUsage) in(account string, now time.Time) float64 {
	rest := u.Usage.at(now)
	for _, part := range u.ByAccount {
		if part.Account == account {
			return part.Usage.at(now)
		}
		rest -= part.Usage.at(now)
	}
	if account != "" {
		return 0
	}
	return max(0, rest)
}

// addInAccount changes a copy of a user's record. It drops the parts that are long unused.
func (u *UserUsage) addInAccount(account string, used Decaying) {
	isForgotten := func(part AccountUsage) bool { return used.At.Sub(part.Usage.At) > forgetAfter }
	u.ByAccount = slices.DeleteFunc(slices.Clone(u.ByAccount), isForgotten)
	at := slices.IndexFunc(u.ByAccount, func(part AccountUsage) bool { return part.Account == account })
	if at < 0 {
		u.ByAccount = append(u.ByAccount, AccountUsage{Account: account, Usage: used})
	} else {
		u.ByAccount[at].Usage = portableDecay.sum(u.ByAccount[at].Usage, used)
	}
}

// usageOf is a user's usage in an account or, for the empty name, in none.
func (l Ledger) usageOf(uid uint32, account string, now time.Time) float64 {
	if at, found := l.find(uid); found {
		return l.Users[at].in(account, now)
	}
	return 0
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

// find returns the index at which a user's record is, or would be.
func (l Ledger) find(uid uint32) (index int, found bool) {
	return slices.BinarySearchFunc(l.Users, uid, func(a *UserUsage, uid uint32) int { return cmp.Compare(a.UID, uid) })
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

	users, user := l.withUserCopied(j.User.UID, j.Ended)
	user.User = j.User.Name
	user.Usage = d.sum(user.Usage, used)
	if j.Started.After(user.LastStart) {
		user.LastStart = j.Started
	}
	if preemptedFor(j) == 0 { // A run that was cut short says nothing of the next.
		recent := append([]PastRun{{Job: j.ID, Elapsed: elapsed}}, user.Recent...)
		slices.SortStableFunc(recent, func(a, b PastRun) int { return cmp.Compare(b.Job, a.Job) })
		user.Recent = recent[:min(recentRuns, len(recent))]
	}
	if c.accounts.byName[j.Request.Account] != nil {
		user.addInAccount(j.Request.Account, used)
		l.Spending = withSpending(l.Spending, j)
	}
	return Ledger{Users: users, Total: d.sum(l.Total, used), Spending: l.Spending}
}

// withUserCopied returns a new list of records, and the user's own in it, which the caller may change.
// When it has to add one, it drops those that are long unused.
func (l Ledger) withUserCopied(uid uint32, now time.Time) (users []*UserUsage, own *UserUsage) {
	users = slices.Clone(l.Users)
	at, found := l.find(uid)
	if found {
		users[at] = new(*users[at])
		return users, users[at]
	}
	own = &UserUsage{UID: uid}
	users = slices.Insert(users, at, own)
	isForgotten := func(a *UserUsage) bool { return a != own && now.Sub(a.Usage.At) > forgetAfter }
	return slices.DeleteFunc(users, isForgotten), own
}

// isUncharged reports whether a job of a snapshot's Running is still adding to its owner's usage.
func isUncharged(j *job.Job) bool { return j.State.Active() && j.Ended.IsZero() }
