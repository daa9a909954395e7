package daemon

import (
	"sync"
	"time"

	"skerry/cli/sandbox/home"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/agent"
)

// launcher stands between the agent and the supervisor.
type launcher struct {
	agent.Launcher
	home home.Home
	node string

	mu sync.Mutex // It guards graces.
	// graces has the runs that are preempted on request, with what they get in place of the cluster's preempt_grace.
	graces map[job.Run]time.Duration
}

func (l *launcher) StartStep(run job.Run, step *job.Step, program *job.Program) {
	program.Env = l.home.ForJob(program.Env, l.node)
	l.Launcher.StartStep(run, step, program)
}

func (l *launcher) setGrace(run job.Run, grace time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.graces[run] = grace
}

func (l *launcher) SetControl(run job.Run, control contract.RunControl) {
	l.mu.Lock()
	grace, isOnRequest := l.graces[run]
	l.mu.Unlock()
	if isOnRequest && control.Stop != nil && control.Stop.Kind == job.ByPreemption {
		control.Grace = grace
	}
	l.Launcher.SetControl(run, control)
}

func (l *launcher) Forget(run job.Run) {
	l.mu.Lock()
	delete(l.graces, run)
	l.mu.Unlock()
	l.Launcher.Forget(run)
}
