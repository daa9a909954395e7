package supervisor

// This file lists a run's processes, for `scontrol listpids`.

import (
	"maps"
	"slices"

	"skerry/launch/contract"
)

func (r *run) listProcesses() (processes []contract.Process) {
	r.mu.Lock()
	steps := slices.Collect(maps.Values(r.steps))
	r.mu.Unlock()
	for _, s := range steps {
		if isClosed(s.hasCgroup) {
			processes = append(processes, s.listProcesses()...)
		}
	}
	return processes
}

func (s *step) listProcesses() (processes []contract.Process) {
	pids := s.userProcesses()
	localIDs := s.localIDsByPID()
	alloc := s.spec.On(s.run.node)
	for _, pid := range pids {
		process := contract.Process{PID: pid, Job: s.run.id.Job, Step: s.spec.ID}
		process.Local, process.IsTask = localIDs[pid]
		if process.IsTask && s.isFromSrun() {
			process.Rank = alloc.Ranks[process.Local]
		}
		processes = append(processes, process)
	}
	return processes
}

// localIDsByPID relies on the tasks being started in the order of their local ids.
func (s *step) localIDsByPID() map[int]int {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	localIDs := make(map[int]int, len(s.tasks))
	for local, child := range s.tasks {
		localIDs[child.PID()] = local
	}
	return localIDs
}
