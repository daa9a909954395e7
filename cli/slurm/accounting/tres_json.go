package accounting

// This file writes trackable resources as the lists of sacct --json.

import (
	"slices"
	"strings"
	"sync"

	"skerry/cli/slurm/format"
	"skerry/job"
	"skerry/node/usage"
)

// firstOtherTRESID is the id of the first of format.OtherTRES.
const firstOtherTRESID = 1001

// tresList knows the ids of one cluster's resources. It asks for the cluster only if a job has more than the usual.
type tresList struct{ others func() []string }

func newTRESList(formatter *format.Formatter) tresList {
	return tresList{sync.OnceValue(func() []string { return format.OtherTRES(formatter.LoadCluster()) })}
}

// id is the one that `sacctmgr show tres` gives, or zero for a resource that the cluster no longer has.
func (l tresList) id(resource string) int {
	inOrderOfIDs := []string{"cpu", "mem", "energy", "node", "billing", "fs/disk", "vmem"}
	if at := slices.Index(inOrderOfIDs, resource); at >= 0 {
		return 1 + at
	}
	if at := slices.Index(l.others(), resource); at >= 0 {
		return firstOtherTRESID + at
	}
	return 0
}

func (l tresList) item(resource string, count int64) object {
	resourceType, name, _ := strings.Cut(resource, "/")
	return object{"type": resourceType, "name": name, "id": l.id(resource), "count": count}
}

// of lists an amount. Counts are whole numbers here, so a share of a GPU shows only as its shards.
func (l tresList) of(amount job.Amount) []object {
	list := []object{l.item("cpu", int64(amount.CPUs))}
	if amount.Memory > 0 {
		list = append(list, l.item("mem", amount.Memory.MiB()))
	}
	list = append(list, l.item("node", int64(amount.Nodes)))
	for _, q := range format.WholeTRES(amount) {
		list = append(list, l.item(string(q.Resource), q.Amount))
	}
	return list
}

// billed is of with Slurm's "billing" resource, which here is the number of CPUs.
func (l tresList) billed(amount job.Amount) []object {
	return append(l.of(amount), l.item("billing", int64(amount.CPUs)))
}

// used has the figures of the TRESUsageIn fields, with CPU time in milliseconds and memory in bytes.
func (l tresList) used(nodes []nodeUsage) object {
	lists := map[string][]object{"max": {}, "min": {}, "average": {}, "total": {}}
	for _, m := range []measure{cpuTime, residentMemory, virtualMemory, gpuMemory, gpuLoad} {
		if !slices.ContainsFunc(nodes, m.isKnownOf) {
			continue
		}
		add := func(list string, value int64, at *nodeUsage) {
			if m == cpuTime {
				value /= int64(usage.Millisecond)
			}
			item := l.item(string(m), value)
			if at != nil {
				item["node"] = at.node
				item["task"] = at.firstRank
			}
			lists[list] = append(lists[list], item)
		}
		s := m.summarize(nodes)
		add("max", m.of(s.most), &s.most)
		add("min", m.of(s.least)/int64(s.least.tasks), &s.least)
		add("average", s.sum/s.tasks, nil)
		add("total", s.sum, nil)
	}
	return object{"max": lists["max"], "min": lists["min"], "average": lists["average"], "total": lists["total"]}
}
