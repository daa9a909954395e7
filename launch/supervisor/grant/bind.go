package grant

import (
	"fmt"

	"skerry/job"
	"skerry/topology"
)

// Bind carries out --cpu-bind. It returns the threads of each of a step's tasks on this node, by local id.
func (g *Grant) Bind(bind job.CPUBind, tasks, cpusPerTask int) ([][]int, error) {
	units := groupCPUs(g.cpus, bind.To)
	threads := make([][]int, tasks)
	for task := range threads {
		switch {
		case bind.To == "" || len(g.cpus) == 0:
			threads[task] = g.Threads
		case bind.Sets == nil:
			threads[task] = units.threads(units.choose(task, tasks, max(1, cpusPerTask)))
		case bind.To == job.BindThreads:
			named := bind.Sets[task%len(bind.Sets)]
			if all := threadsOf(g.cpus); !isSubset(named, all) {
				return nil, fmt.Errorf("--cpu-bind names CPUs %s, but the step has only %s there",
					CommaList(named), CommaList(all))
			}
			threads[task] = named
		default:
			named := bind.Sets[task%len(bind.Sets)]
			if !isSubset(named, units.ids) {
				return nil, fmt.Errorf("--cpu-bind names NUMA domains %s, but the step has CPUs only in %s there",
					CommaList(named), CommaList(units.ids))
			}
			threads[task] = units.threads(named)
		}
	}
	return threads, nil
}

// bindUnits is a step's CPUs, grouped into what tasks are bound to: single CPUs, cores, sockets or NUMA domains.
type bindUnits struct {
	ids     []int                  // They are in the order of their first CPUs.
	ofCPU   []int                  // It has the id of the unit that each CPU is in.
	members map[int][]topology.CPU // It has the CPUs of each unit.
}

func groupCPUs(cpus []topology.CPU, unit job.BindUnit) bindUnits {
	units := bindUnits{members: map[int][]topology.CPU{}}
	for i, cpu := range cpus {
		id := i
		switch unit {
		case job.BindCores:
			id = cpu.Core
		case job.BindSockets:
			id = cpu.Socket
		case job.BindNUMA:
			id = cpu.NUMA
		}
		if units.members[id] == nil {
			units.ids = append(units.ids, id)
		}
		units.members[id] = append(units.members[id], cpu)
		units.ofCPU = append(units.ofCPU, id)
	}
	return units
}

// choose returns the ids of the units for one of so many tasks.
func (u bindUnits) choose(task, tasks, cpusPerTask int) []int {
	cpusPerUnit := len(u.members[u.ids[0]])
	unitsPerTask := (cpusPerTask + cpusPerUnit - 1) / cpusPerUnit
	if unitsPerTask*tasks <= len(u.ids) { // There are enough for each task to have its own.
		return u.ids[task*unitsPerTask : (task+1)*unitsPerTask]
	}
	// Otherwise the tasks take CPUs in turn, round and round, and each gets the units that its CPUs are in.
	var chosen []int
	for i := range min(cpusPerTask, len(u.ofCPU)) {
		chosen = append(chosen, u.ofCPU[(task*cpusPerTask+i)%len(u.ofCPU)])
	}
	return chosen
}

func (u bindUnits) threads(ids []int) []int {
	var cpus []topology.CPU
	for _, id := range ids {
		cpus = append(cpus, u.members[id]...)
	}
	return threadsOf(cpus)
}
