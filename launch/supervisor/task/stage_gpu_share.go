package task

// JAX and TensorFlow take nearly all of a card as they start, unless variables tell them not to.

import (
	"slices"
	"strconv"
	"strings"

	"skerry/job"
	"skerry/topology"
)

const (
	// shareVariable tells a job its share of a card, in MiB.
	shareVariable = "SKERRY_GPU_MEM"
	// defaultsVariable lists the NAME=VALUE pairs that skerry has set for a share. A job that is submitted from inside
	// this one inherits them, and must not take them for its user's choice.
	defaultsVariable = "SKERRY_GPU_DEFAULTS"

	// JAX reads its limit from either of these, and fails if both are set.
	jaxFraction      = "XLA_PYTHON_CLIENT_MEM_FRACTION"
	newerJAXFraction = "XLA_CLIENT_MEM_FRACTION"

	// contextMemory is room for the driver's own part of a process, which counts in a share and not in JAX's limit.
	contextMemory = 768 * topology.MiB
)

// limitGPUMemory sets those variables in a job with a share, unless its user has. A job that asked for a share and got
// the whole card needs no limit, but its script may still read shareVariable.
func limitGPUMemory(l *Launch, template *Process) error {
	env := &template.Env
	dropInheritedDefaults(env)
	asked := l.Job.Request.Shape().GPUShare()
	if asked == 0 || len(l.StepGrant.GPUs) == 0 {
		return nil
	}
	var defaults []string
	if share := l.Job.Allocation.On(l.Node).GPUShare(); share != nil {
		defaults = defaultsForShare(share)
	}
	_, hasNewerFraction := env.Lookup(newerJAXFraction)
	defaults = slices.DeleteFunc(defaults, func(pair string) bool {
		_, isSet := env.Lookup(nameOf(pair))
		return isSet || hasNewerFraction && nameOf(pair) == jaxFraction
	})
	env.SetPairs(defaults)
	env.Set(defaultsVariable, strings.Join(defaults, " "))
	env.Set(shareVariable, strconv.FormatInt(asked.MiB(), 10))
	return nil
}

func defaultsForShare(share *job.PoolAlloc) []string {
	forJAX := max(share.Amount-int64(contextMemory), share.Amount/2)
	fraction := float64(forJAX) / float64(share.Size)
	return []string{
		"TF_FORCE_GPU_ALLOW_GROWTH=true",
		"XLA_PYTHON_CLIENT_PREALLOCATE=false",
		jaxFraction + "=" + strconv.FormatFloat(fraction, 'f', 4, 64),
	}
}

// dropInheritedDefaults removes what skerry set for the submitter, and keeps what the submitter has changed since.
func dropInheritedDefaults(env *Environment) {
	defaults, found := env.Lookup(defaultsVariable)
	if !found {
		return
	}
	pairs := strings.Fields(defaults)
	env.inherited = slices.DeleteFunc(env.inherited, func(pair string) bool {
		name := nameOf(pair)
		return name == defaultsVariable || name == shareVariable || slices.Contains(pairs, pair)
	})
}
