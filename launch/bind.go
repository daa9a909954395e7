package launch

import (
	"fmt"

	"skerry/job"
	"skerry/topology"
)

// bind gives each of a step's tasks its threads.
func (g *grant) bind(b job.CPUBind, tasks, cpusPerTask int) ([][]int, error) {
	bound := make([][]int, tasks)
	unitOf := func(i int) int {
		cpu := &g.cpus[i]
		return map[job.BindUnit]int{job.BindThreads: i, job.BindCores: cpu.Core, job.BindSockets: cpu.Socket, job.BindNUMA: cpu.NUMA}[b.To]
	}
	var units []int // In the order of their first CPUs.
	members := map[int][]topology.CPU{}
	for i, cpu := range g.cpus {
		if members[unitOf(i)] == nil {
			units = append(units, unitOf(i))
		}
		members[unitOf(i)] = append(members[unitOf(i)], cpu)
	}
	all := threadsOf(g.cpus)
	each := max(1, cpusPerTask)
	for task := range bound {
		var chosen []int
		switch {
		case b.To == "" || len(units) == 0:
			bound[task] = g.threads
			continue
		case b.Sets != nil && b.To == job.BindThreads:
			bound[task] = b.Sets[task%len(b.Sets)]
			if !subset(bound[task], all) {
				return nil, fmt.Errorf("--cpu-bind names CPUs %s, but the step has only %s there", joinNumbers(bound[task]), joinNumbers(all))
			}
			continue
		case b.Sets != nil:
			chosen = b.Sets[task%len(b.Sets)]
			if !subset(chosen, units) {
				return nil, fmt.Errorf("--cpu-bind names NUMA domains %s, but the step has CPUs only in %s there", joinNumbers(chosen), joinNumbers(units))
			}
		default:
			size := len(members[units[0]])
			if need := (each + size - 1) / size; need*tasks <= len(units) { // There are enough for none to be shared.
				chosen = units[task*need : (task+1)*need]
				break
			}
			for i := range min(each, len(g.cpus)) {
				chosen = append(chosen, unitOf((task*each+i)%len(g.cpus)))
			}
		}
		var cpus []topology.CPU
		for _, unit := range chosen {
			cpus = append(cpus, members[unit]...)
		}
		bound[task] = threadsOf(cpus)
	}
	return bound, nil
}
