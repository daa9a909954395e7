package agent

// This file finds out whether the node can run containers, and keeps the leader and the supervisor's client told.

import (
	"context"
	"time"

	"skerry/internal/wake"
	"skerry/launch/container"
	"skerry/launch/contract"
)

const (
	// runtimeLookInterval is how often PATH is searched, so that installing Apptainer needs no restart.
	runtimeLookInterval = 3 * time.Second
	// A runtime is tried again after these times, since a setting of the kernel's can mend or break it.
	brokenRuntimeInterval  = time.Minute
	workingRuntimeInterval = time.Hour
	probeTimeout           = time.Minute
	// firstProbeTimeout is how long a daemon that has just started takes no work while its runtime is untried.
	firstProbeTimeout = 5 * time.Second
)

func (a *Agent) watchContainerRuntime(ctx context.Context) {
	var runtime string
	var probeDue time.Time
	for ctx.Err() == nil {
		found := container.FindRuntime()
		if found != runtime || time.Now().After(probeDue) {
			runtime = found
			probeDue = time.Now().Add(workingRuntimeInterval)
			if !a.tryContainerRuntime(ctx, runtime) {
				probeDue = time.Now().Add(brokenRuntimeInterval)
			}
			wake.Nudge(a.runtimeTried)
		}
		wake.On(ctx, nil, runtimeLookInterval)
	}
}

// tryContainerRuntime reports whether a runtime works. An empty path stands for none, which is no problem.
func (a *Agent) tryContainerRuntime(ctx context.Context, runtime string) (works bool) {
	var problems []contract.Problem
	if runtime != "" {
		probing, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		if err := container.Probe(probing, runtime); err != nil {
			problems = append(problems, contract.Problem{
				What: contract.OneLine(runtime + " cannot start a container without root, " +
					"so the node takes no job with an image: " + err.Error()),
				Remedy: "let every user run it and make user namespaces; it is tried again each minute",
			})
			runtime = ""
		}
	}
	if ctx.Err() != nil {
		return false
	}
	a.config.Runner.SetContainerRuntime(runtime)
	a.update(func(now time.Duration) {
		a.runtimeProblems = problems
		a.core.setRunsContainers(now, runtime != "")
	})
	return runtime != ""
}

// setRunsContainers begins a new session if that has changed, since only a hello says it.
func (c *Core) setRunsContainers(now time.Duration, runs bool) {
	if runs != c.hello.RunsContainers {
		c.hello.RunsContainers = runs
		c.Connected(now)
	}
}
