package accounting

// This file is sshare --json.

import (
	"cmp"
	"math"
	"time"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/document"
	"skerry/cli/slurm/option"
	"skerry/job"
	"skerry/sched"
)

// WriteShares writes what `sshare --json` does with these options.
func WriteShares(inv *command.Invocation, w *document.Writer, options []option.Given) error {
	var o sshareOptions
	if err := o.table().ApplyGiven(options); err != nil {
		return err
	}
	rows, err := o.loadRows(inv)
	if err != nil {
		return err
	}
	return writeShareRows(w, rows)
}

func writeShareRows(w *document.Writer, rows []shareRow) error {
	shares := document.List[object]()
	for _, r := range rows {
		w.Meta.Cluster = r.cluster
		shares = append(shares, describeShare(r))
	}
	return w.Write(object{"shares": object{"shares": shares, "total_shares": 0}})
}

func describeShare(r shareRow) object {
	level := math.MaxFloat64 // JSON has no infinity, and Slurm writes this instead.
	if r.OfUsage > 0 {
		level = min(level, r.LevelFairShare())
	}
	described := object{
		"cluster":           r.cluster,
		"type":              document.List("ASSOCIATION"),
		"name":              r.Account,
		"parent":            job.RootAccount,
		"shares":            document.Set(r.Shares),
		"shares_normalized": document.SetFraction(r.OfShares),
		"usage":             int64(math.Round(r.Usage)),
		"usage_normalized":  document.SetFraction(r.OfAllUsage),
		"effective_usage":   r.OfUsage,
		"fairshare":         object{"factor": r.FairShare, "level": level},
		"tres":              describeBudget(r.budget),
		"id":                0,
		"partition":         "",
	}
	switch {
	case r.User != "":
		described["type"] = document.List("USER")
		described["name"] = r.User
		described["parent"] = cmp.Or(r.Account, job.RootAccount)
	case r.Depth() == 0:
		described["parent"] = ""
		described["shares"] = document.Unset
		described["shares_normalized"] = document.SetFraction(0)
		described["usage_normalized"] = document.Unset
	}
	return described
}

// describeBudget has the figures of GrpTRESMins, GrpTRESRaw and TRESRunMins. Only a budget keeps count of the last two.
func describeBudget(b sched.BudgetUse) object {
	resources := []struct {
		name           string
		limit          *float64
		used, promised float64
	}{
		{"cpu", b.Budget.CPUHours, b.Used.CPU, b.Promised.CPU},
		{string(job.GPU), b.Budget.GPUHours, b.Used.GPU, b.Promised.GPU},
	}
	var limits, used, promised []object
	for _, r := range resources {
		minutes := document.Infinite
		if r.limit != nil {
			minutes = document.Set(int64(math.Round(*r.limit * time.Hour.Minutes())))
		}
		promisedSeconds := int64(math.Round(r.promised * time.Hour.Seconds()))
		limits = append(limits, object{"name": r.name, "value": minutes})
		used = append(used, object{"name": r.name, "value": math.Round(r.used * time.Hour.Seconds())})
		promised = append(promised, object{"name": r.name, "value": document.Set(promisedSeconds)})
	}
	return object{"group_minutes": limits, "usage": used, "run_seconds": promised}
}
