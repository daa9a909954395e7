package importer

// This file carries over the limits and budgets of a dump.
//
// On an account, a key that starts with Grp bounds all that is beneath it together. One that starts with Max is the
// default for each user beneath it. On a user's line both kinds bound that user.

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"skerry/job"
	"skerry/node/config"
	"skerry/topology"
)

// limits has values by skerry's keys, and memory in megabytes. The GPUs of a type are under "gpus:TYPE".
type limits map[string]int

// tighten applies further limits.
func (l limits) tighten(others limits) {
	for key, most := range others {
		if own, isSet := l[key]; !isSet || most < own {
			l[key] = most
		}
	}
}

// pairs writes the limits as KEY = VALUE.
func (l limits) pairs() []string {
	var pairs, gpus []string
	for _, key := range slices.Sorted(maps.Keys(l)) {
		switch gpuType, isGPUs := strings.CutPrefix(key, "gpus"); {
		case isGPUs:
			gpus = append(gpus, strings.TrimPrefix(fmt.Sprintf("%s:%d", gpuType, l[key]), ":"))
		case key == "memory":
			pairs = append(pairs, fmt.Sprintf(`memory = "%dM"`, l[key]))
		default:
			pairs = append(pairs, fmt.Sprintf("%s = %d", key, l[key]))
		}
	}
	if len(gpus) > 0 {
		pairs = append(pairs, "gpus = "+tomlValue(strings.Join(gpus, ",")))
	}
	return pairs
}

func (l limits) inline() string { return "{ " + strings.Join(l.pairs(), ", ") + " }" }

// addCount adds a limit on jobs, if the setting is one. Zero is a limit, and -1 is none.
func (c *converter) addCount(found limits, key string, s *setting) {
	if s == nil || s.value == "-1" {
		return
	}
	found[key] = c.number(s)
	if key == "queued_jobs" {
		s.markDropped("queued_jobs counts only the jobs that wait, where Slurm counted the running ones too")
	}
}

// addTRES adds those items of a list such as cpu=8,mem=4G for which keyOf has a key.
func (c *converter) addTRES(found limits, s *setting, keyOf func(tres string) string) {
	if s == nil {
		return
	}
	for _, item := range splitFeatures(strings.ToLower(s.value)) {
		tres, amount, _ := strings.Cut(item, "=")
		switch key := keyOf(tres); {
		case amount == "-1":
		case key == "":
			s.markDropped(fmt.Sprintf("there is no limit like %.20s on %.40s", s.key, job.Printable(tres)))
		case key == "memory":
			size, err := topology.ParseBytes(amount)
			if err != nil {
				c.fail(s.errorf("%w", err))
			}
			found[key] = int(size.MiB())
		default:
			count, err := strconv.ParseUint(amount, 10, 62)
			if err != nil {
				c.fail(s.errorf("%.40q is not NAME=NUMBER", item))
			}
			found[key] = int(count)
		}
	}
}

// keyOfTotal names the limit on what running jobs hold in all.
func keyOfTotal(tres string) string {
	gpuType, isTyped := strings.CutPrefix(tres, "gres/gpu:")
	if isTyped && config.CheckName(gpuType) == nil {
		return "gpus:" + gpuType
	}
	return map[string]string{"cpu": "cpus", "mem": "memory", "gres/gpu": "gpus"}[tres]
}

// totalsOf returns a line's limits on all of the jobs beneath it together.
func (c *converter) totalsOf(l line) limits {
	found := limits{}
	c.addCount(found, "running_jobs", l.use("GrpJobs"))
	c.addCount(found, "queued_jobs", l.use("GrpSubmitJobs", "GrpSubmit"))
	c.addTRES(found, l.use("GrpTRES"), keyOfTotal)
	return found
}

// eachUsersOf returns a line's limits for each user, on top of those that it inherits.
func (c *converter) eachUsersOf(l line, inherited limits) limits {
	found := limits{}
	maps.Copy(found, inherited)
	c.addCount(found, "running_jobs", l.use("MaxJobs"))
	c.addCount(found, "queued_jobs", l.use("MaxSubmitJobs", "MaxSubmit"))
	c.addTRES(found, l.use("MaxTRESPerJob", "MaxTRES"), func(tres string) string {
		return map[string]string{"node": "nodes_per_job"}[tres]
	})
	return found
}

// writeAccountLimits writes an account's limits and budget. It gets those of the accounts above it too.
func (c *converter) writeAccountLimits(a *account) {
	if !c.accountRules.enforcesLimits {
		return
	}
	totals := limits{}
	minutes := limits{}
	for holder := a; holder != nil && c.charge(holder.line.sharedSize(), a.line.head()); holder = holder.parent {
		totals.tighten(c.totalsOf(holder.line))
		if budget := holder.line.use("GrpTRESMins"); budget != nil {
			minutes.tighten(c.minutesOf(budget))
		}
		if len(holder.children) > 0 {
			for _, key := range []string{"GrpJobs", "GrpSubmitJobs", "GrpTRES", "GrpTRESMins"} {
				if total := holder.line.find(key); total != nil {
					c.differs("a limit on several accounts together now holds for each of them alone", total)
				}
			}
		}
	}
	if len(totals) > 0 {
		c.out.WriteString("limits = " + totals.inline() + "\n")
	}
	if len(minutes) > 0 {
		c.out.WriteString("budget = { ")
		for _, key := range slices.Sorted(maps.Keys(minutes)) {
			fmt.Fprintf(&c.out, "%s = %s, ", key, strconv.FormatFloat(float64(minutes[key])/60, 'f', -1, 64))
		}
		fmt.Fprintf(&c.out, "per = %q }\n", c.accountRules.budgetPeriod)
	}
}

// minutesOf returns the minutes of a GrpTRESMins, under the keys of a budget.
func (c *converter) minutesOf(budget *setting) limits {
	if c.accountRules.budgetPeriod == "" {
		c.differs("these budgets are left out, since Slurm did not renew them each month, quarter or year; "+
			"give the accounts a budget with such a period", budget)
		return nil
	}
	c.differs("a budget starts unspent, renews by the calendar in UTC, and must have room for a job's whole time "+
		"limit", budget, c.accountRules.usageReset)
	minutes := limits{}
	c.addTRES(minutes, budget, func(tres string) string {
		return map[string]string{"cpu": "cpu_hours", "gres/gpu": "gpu_hours"}[tres]
	})
	return minutes
}

// writeUserLimits writes the cluster's limits for each user, and a table for each user who has others.
func (c *converter) writeUserLimits() {
	if !c.accountRules.enforcesLimits {
		c.leaveOutUnenforcedLimits()
		return
	}
	inherited := map[*account]limits{}
	byUser := map[string]limits{}
	for _, a := range c.accounts { // A parent comes before its children.
		inherited[a] = c.eachUsersOf(a.line, inherited[a.parent])
		for _, m := range a.members {
			own := c.eachUsersOf(m.line, inherited[a])
			own.tighten(c.totalsOf(m.line))
			if earlier, isRepeat := byUser[m.name]; isRepeat && len(earlier)+len(own) > 0 {
				c.differs("these users had limits in each of their accounts, and now have the most generous "+
					"for all of their jobs together", m.line.head())
				own = mostGenerous(earlier, own)
			}
			byUser[m.name] = own
		}
	}
	general := inherited[c.accounts[0]]
	if len(general) > 0 {
		c.out.table("[limits]", strings.Join(general.pairs(), "\n")+"\n")
	}
	var keys tomlWriter
	for _, name := range slices.Sorted(maps.Keys(byUser)) {
		if !maps.Equal(byUser[name], general) {
			keys.WriteString(strconv.Quote(name) + " = " + byUser[name].inline() + "\n")
		}
	}
	c.out.table("[limits.users]", keys.String())
}

// mostGenerous returns the limits that both have, each with the higher value.
func mostGenerous(a, b limits) limits {
	both := limits{}
	for key, most := range a {
		if other, isSet := b[key]; isSet {
			both[key] = max(most, other)
		}
	}
	return both
}

func (c *converter) leaveOutUnenforcedLimits() {
	for _, l := range c.dumpLines {
		for _, s := range l {
			if keyHasPrefix(s, "grp max") {
				s.markDropped("these limits are left out, since AccountingStorageEnforce did not enforce them")
			}
		}
	}
}
