package supervisor

import (
	"fmt"
	"sync"

	"skerry/job"
	"skerry/launch/protocol"
	"skerry/launch/stepio"
)

// registry finds a supervisor's runs and streams by their ids, and knows which names of cgroups are taken.
type registry struct {
	mu sync.Mutex
	// runs has every run until it is forgotten. The value is nil for one that an earlier supervisor started.
	runs map[job.Run]*run
	// streams has those of every step of srun's until their output is drained, which may be after its run is forgotten.
	streams map[protocol.StepKey]*stepio.Server
	cgroups map[string]bool
}

func newRegistry() *registry {
	return &registry{
		runs:    map[job.Run]*run{},
		streams: map[protocol.StepKey]*stepio.Server{},
		cgroups: map[string]bool{},
	}
}

// addRun takes nil for a run that an earlier supervisor started.
func (g *registry) addRun(id job.Run, r *run) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.runs[id] = r
}

func (g *registry) removeRun(id job.Run) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.runs, id)
}

// findRun returns nil and true for a run that an earlier supervisor started.
func (g *registry) findRun(id job.Run) (r *run, known bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	r, known = g.runs[id]
	return r, known
}

func (g *registry) hasRuns() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.runs) > 0
}

// ownRuns lists the runs that this supervisor started, ended or not.
func (g *registry) ownRuns() []*run {
	g.mu.Lock()
	defer g.mu.Unlock()
	var runs []*run
	for _, r := range g.runs {
		if r != nil {
			runs = append(runs, r)
		}
	}
	return runs
}

func (g *registry) addStreams(key protocol.StepKey, streams *stepio.Server) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.streams[key] = streams
}

func (g *registry) removeStreams(key protocol.StepKey) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.streams, key)
}

// findStreams returns nil if the step has none here.
func (g *registry) findStreams(key protocol.StepKey) *stepio.Server {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.streams[key]
}

// claimCgroup takes the name of a cgroup, and reports whether it was free.
func (g *registry) claimCgroup(name string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	taken := g.cgroups[name]
	g.cgroups[name] = true
	return !taken
}

// claimJobCgroup takes the name job_ID. If an earlier run of the job has yet to die there, the name gets a number.
func (g *registry) claimJobCgroup(id job.ID) string {
	name := fmt.Sprintf("job_%d", id)
	for number := 2; !g.claimCgroup(name); number++ {
		name = fmt.Sprintf("job_%d.%d", id, number)
	}
	return name
}

func (g *registry) releaseCgroup(name string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.cgroups, name)
}
