package agent

import (
	"cmp"
	"context"
	"reflect"
	"strings"
	"time"

	"skerry/internal/wake"
	"skerry/launch/contract"

	"golang.org/x/sys/unix"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/state"
)

// world is the World of a real node. The agent's lock is held whenever it is called.
type world struct {
	*launch.Client
	agent *Agent
}

func (w world) StartStep(run job.Run, step *job.Step, p *job.Program) {
	const variable = "SKERRY_SOCKET"
	if socket := w.agent.config.Socket; socket != api.DefaultSocket || strings.Contains(string(p.Env), variable+"=") {
		p.Env = p.Env.With(variable, socket)
	}
	w.Client.StartStep(run, step, p)
}

func (w world) Forget(run job.Run) {
	uid, _, _ := w.agent.logic.Access(run, 0)
	w.agent.gone = append(w.agent.gone[max(0, len(w.agent.gone)-maxGone):], contract.RecordedRun{Run: run, UID: uid})
	w.Client.Forget(run)
}

func (w world) Send(r *protocol.NodeReport) {
	_ = w.agent.config.Client.Publish(protocol.ReportSubject, wire.Marshal(r)) // What is lost is repeated.
}

func (w world) Watch(id job.ID, p job.Process) (stop func()) {
	a := w.agent
	ctx, stop := context.WithCancel(a.ctx)
	a.work.Go(func() {
		if exit := awaitExit(ctx, p); ctx.Err() == nil {
			a.locked(func(time.Duration) { a.logic.ProcessExited(state.ProcessExit{Job: id, Process: p, Exit: exit}) })
		}
	})
	return stop
}

func (w world) Configure(setup *protocol.NodeSettings) {
	if old := w.agent.setup.Swap(setup); !reflect.DeepEqual(old, setup) {
		wake.Nudge(w.agent.reconfigured)
	}
}

func (w world) Measure(v *protocol.Heartbeat) {
	v.Clock, v.CPUTime, v.Digest = w.agent.config.Now(), w.agent.cpuTime, w.agent.config.Digest()
	v.Sick = cmp.Or(v.Sick, lackOfRoom(w.agent.config.Dir))
	v.Problems = w.agent.config.Problems()
	for _, trouble := range v.Problems {
		if trouble.Unfit {
			v.Sick = cmp.Or(v.Sick, trouble.What)
		}
	}
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) == nil {
		v.Load = float64(info.Loads[0]) / (1 << unix.SI_LOAD_SHIFT)
		v.FreeMemory = job.Bytes(info.Freeram) * job.Bytes(info.Unit)
	}
}
