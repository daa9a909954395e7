package config

// This file finds settings that are each sound, and that together cannot be what the admin meant. They do not keep
// a daemon from starting. `skerry check` and `skerry status` name them.

import (
	"fmt"
	"slices"

	"skerry/job"
	"skerry/sched"
)

// Contradiction is one such finding.
type Contradiction struct {
	What, Remedy string
}

type contradictions []Contradiction

func (found *contradictions) add(remedy, format string, args ...any) {
	*found = append(*found, Contradiction{What: fmt.Sprintf(format, args...), Remedy: remedy})
}

// Contradictions lists those of the settings.
func (s *Settings) Contradictions() []Contradiction {
	var found contradictions
	policy := &s.Policy
	hasMembers := map[string]bool{}
	for i := range policy.Accounts {
		account := &policy.Accounts[i]
		hasMembers[account.Name] = len(account.Users)+len(account.Groups) > 0
		if !hasMembers[account.Name] {
			found.add("give it users or groups", "account %s has no members", account.Name)
		}
		isOpenToIt := func(p sched.Partition) bool { return !isOnlyForOthers(&p, account) }
		if !slices.ContainsFunc(policy.Partitions, isOpenToIt) {
			found.add("add it to the accounts of a partition, or add a partition that is for everyone",
				"account %s may use no partition", account.Name)
		}
		found.checkBudget(policy, account)
	}
	for i := range policy.Partitions {
		p := &policy.Partitions[i]
		hasUsers := len(p.Users)+len(p.Groups) > 0 ||
			slices.ContainsFunc(p.Accounts, func(account string) bool { return hasMembers[account] })
		if !p.IsForEveryone() && !hasUsers {
			found.add("give its accounts users or groups", "nobody may use partition %s", p.Name)
		}
		found.checkNodesPerJob(policy, p)
	}
	found.checkShares(policy)
	return found
}

// isOnlyForOthers reports whether a partition is sure to refuse an account's jobs. One that names users or groups may
// take them, since the file does not say who is in a group.
func isOnlyForOthers(p *sched.Partition, account *sched.Account) bool {
	return len(p.Accounts) > 0 && len(p.Users)+len(p.Groups) == 0 && !slices.Contains(p.Accounts, account.Name)
}

// checkBudget finds the partitions in which an account's jobs would have no time limit, and so fit in no budget.
func (found *contradictions) checkBudget(policy *sched.Policy, account *sched.Account) {
	if account.Budget == nil {
		return
	}
	var endless []string
	for i := range policy.Partitions {
		p := &policy.Partitions[i]
		if p.DefaultTime == 0 && p.MaxTime == 0 && !p.Closed && !isOnlyForOthers(p, account) {
			endless = append(endless, p.Name)
		}
	}
	if len(endless) == 0 {
		return
	}
	remedy := fmt.Sprintf(`add a line such as default_time = "24h" under [partitions.%s]`, endless[0])
	if len(endless) > 1 {
		remedy += ", and under each of the others"
	}
	found.add(remedy, "the budget of account %s needs a finite default_time, and there is none in partition %.200s, "+
		"so its jobs without --time are refused", account.Name, job.JoinWords(endless, "or"))
}

func (found *contradictions) checkNodesPerJob(policy *sched.Policy, p *sched.Partition) {
	if p.Nodes != nil && p.MinNodes > len(p.Nodes) {
		found.add("lower min_nodes", "no job fits in partition %s, which has %s and a min_nodes of %d",
			p.Name, job.Counted(len(p.Nodes), "node"), p.MinNodes)
	}
	hasExceptions := len(p.UserLimits)+len(p.GroupLimits)+len(policy.UserLimits)+len(policy.GroupLimits) > 0
	most := p.Limits.NodesPerJob
	if most == nil {
		most = policy.Limits.NodesPerJob
	}
	if most != nil && *most != sched.NoLimit && p.MinNodes > *most && !hasExceptions {
		found.add("lower min_nodes, or raise nodes_per_job",
			"nobody may use partition %s, whose min_nodes is over the nodes_per_job of %d", p.Name, *most)
	}
}

func (found *contradictions) checkShares(policy *sched.Policy) {
	hasShares := slices.ContainsFunc(policy.Accounts, func(a sched.Account) bool { return a.Shares != 1 })
	if hasShares && (policy.Order == sched.EASY || policy.Order == sched.FCFS) {
		found.add("take order or shares out of the file",
			"the accounts' shares have no effect, since the order %q goes by arrival", policy.Order)
	}
}
