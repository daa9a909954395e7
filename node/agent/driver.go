package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"reflect"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/wake"
	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/state"
)

// driver is the Driver of a real node. The agent's lock is held whenever it is called.
// The calls to the supervisor that it does not define go straight to the Launcher.
type driver struct {
	Launcher
	agent *Agent
}

// StartStep makes sure that the step's own commands, such as srun, reach this node's daemon.
// The environment comes from the node where the job was submitted, whose socket may be elsewhere.
func (d driver) StartStep(run job.Run, step *job.Step, program *job.Program) {
	const variable = "SKERRY_SOCKET"
	socket := d.agent.config.Socket
	if socket != api.DefaultSocket || strings.Contains(string(program.Env), variable+"=") {
		program.Env = program.Env.With(variable, socket)
	}
	d.Launcher.StartStep(run, step, program)
}

// maxForgotten bounds the runs whose owners are remembered after their end.
const maxForgotten = 1024

// forgottenRun is what [Agent.Admit] needs of a run that the core has dropped.
type forgottenRun struct {
	id  job.Run
	uid uint32
}

func (d driver) Forget(run job.Run) {
	a := d.agent
	if len(a.forgotten) >= maxForgotten {
		a.forgotten = a.forgotten[1:]
	}
	a.forgotten = append(a.forgotten, forgottenRun{id: run, uid: a.core.findRun(run).uid})
	d.Launcher.Forget(run)
}

func (d driver) Send(report *protocol.NodeReport) {
	// The core repeats whatever is lost.
	_ = d.agent.config.Client.Publish(protocol.ReportSubject, wire.Marshal(report))
}

func (d driver) Watch(id job.ID, process job.Process) (stop func()) {
	a := d.agent
	ctx, stop := context.WithCancel(a.ctx)
	a.workers.Go(func() {
		exit := awaitExit(ctx, process)
		if ctx.Err() != nil {
			return
		}
		a.update(func(time.Duration) {
			a.core.ProcessExited(state.ProcessExit{Job: id, Process: process, Exit: exit})
		})
	})
	return stop
}

func (d driver) Configure(settings *protocol.NodeSettings) {
	old := d.agent.settings.Swap(settings)
	if !reflect.DeepEqual(old, settings) {
		d.agent.shm.SetOffered(settings.Host.Hardware.Memory)
		wake.Nudge(d.agent.reconfigured)
	}
}

func (d driver) Measure(heartbeat *protocol.Heartbeat) {
	config := &d.agent.config
	heartbeat.Clock = config.Now()
	heartbeat.CPUTime = d.agent.cpuTime
	heartbeat.GPUs = d.agent.gpus
	heartbeat.HeldMemory = d.agent.shm.Held()
	heartbeat.Digest = config.Digest()
	heartbeat.Sick = cmp.Or(heartbeat.Sick, checkFreeSpace(config.Dir))
	heartbeat.Problems = slices.Concat(config.Problems(), d.agent.runtimeProblems)
	for _, problem := range heartbeat.Problems {
		if problem.Unfit {
			heartbeat.Sick = cmp.Or(heartbeat.Sick, problem.What)
		}
	}
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) == nil {
		heartbeat.Load = float64(info.Loads[0]) / (1 << unix.SI_LOAD_SHIFT)
		heartbeat.FreeMemory = job.Bytes(info.Freeram) * job.Bytes(info.Unit)
	}
}

func (driver) NewSession() string { return rand.Text() }
