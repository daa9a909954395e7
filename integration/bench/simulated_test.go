//go:build long

package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"skerry/bus"
	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/agent"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/protocol"
	"skerry/node/state"
	"skerry/topology"
)

// simulatedNode has a real NATS client and the real agent's logic, and launches nothing:
// a job "runs" for the duration in its comment, and then succeeds.
type simulatedNode struct {
	client *bus.Client
	born   time.Time
	mu     sync.Mutex
	logic  *agent.Core
}

const simulatedCPUs = 32

// simulateNodes joins s1 to sCOUNT to a leader, and never returns.
func simulateNodes(configPath, leaderAddress, listen string, count int) {
	machines := map[string]topology.Machine{}
	for i := range count {
		machines[fmt.Sprint("s", i+1)] = simulatedMachine(simulatedCPUs, 128*topology.GiB)
	}
	simulateMachines(configPath, leaderAddress, listen, "", machines)
}

func simulatedMachine(cpus int, memory job.Bytes) topology.Machine {
	machine := topology.Machine{Memory: memory}
	for cpu := range cpus {
		machine.Cores = append(machine.Cores, topology.Core{Threads: []int{cpu}})
	}
	return machine
}

// simulateMachines joins a node of each name to a leader, and never returns.
func simulateMachines(configPath, leaderAddress, listen, version string, machines map[string]topology.Machine) {
	secret := must(config.Load(configPath)).Local.Secret
	port := must(bus.Listen(bus.Config{Secret: secret, ID: rand.Text(), Name: "simulator", Addr: listen}))
	dial := func(ctx context.Context) (net.Conn, error) {
		conn, err := port.Dial(ctx, bus.Peer{Addr: leaderAddress}, "hub")
		if err != nil {
			return nil, err
		}
		if err := wire.Read(conn, bus.MaxPayload, new(wire.Raw)); err != nil { // Who leads, which is known.
			return nil, errors.Join(err, conn.Close())
		}
		return conn, nil
	}
	for name, machine := range machines {
		n := &simulatedNode{client: bus.NewClient(dial), born: time.Now()}
		joined := state.Joined{Name: name, Journal: name, Machine: machine, Format: api.Format, Version: version}
		n.logic = agent.NewCore(n, protocol.Hello{Joined: joined}, nil)
		go n.serve(name)
	}
	select {}
}

func (n *simulatedNode) serve(name string) {
	check(n.client.Subscribe(protocol.AssignmentsSubject(name), func(data []byte, _ func([]byte)) {
		assignments := new(protocol.Assignments)
		check(wire.Unmarshal(data, assignments))
		n.locked(func(now time.Duration) { n.logic.Assign(now, assignments) })
	}))
	connects := n.client.Connects()
	tick := time.Tick(protocol.ResendAfter)
	for {
		select {
		case <-connects:
			n.locked(n.logic.Connected)
		case <-tick:
			n.locked(n.logic.Tick)
		}
	}
}

func (n *simulatedNode) locked(do func(now time.Duration)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := time.Since(n.born)
	do(now)
	n.logic.Flush(now)
}

func (n *simulatedNode) StartRun(j *job.Job, _ contract.HostSettings, _ contract.RunControl, _ time.Duration) {
	took := must(time.ParseDuration(j.Request.Comment))
	usage := job.Usage{UserCPU: took, PeakMemory: topology.GiB}
	time.AfterFunc(took, func() {
		n.locked(func(now time.Duration) {
			end := &contract.StepEnd{Step: job.BatchStep, Result: job.StepResult{Elapsed: took, Usage: usage}}
			n.logic.Event(now, contract.Event{Run: j.Run(), StepEnded: end})
			n.logic.Event(now, contract.Event{Run: j.Run(), Ended: &contract.RunResult{Elapsed: took, Usage: usage}})
		})
	})
}

func (n *simulatedNode) Configure(*protocol.NodeSettings) {
	go n.locked(func(now time.Duration) { n.logic.Checked(now, "") })
}

func (n *simulatedNode) Send(r *protocol.NodeReport) {
	_ = n.client.Publish(protocol.ReportSubject, wire.Marshal(r)) // What is lost is repeated.
}

func (*simulatedNode) Reboot(*protocol.RebootOrder)               {}
func (*simulatedNode) Measure(v *protocol.Heartbeat)              { v.Clock = time.Now() }
func (*simulatedNode) NewSession() string                         { return rand.Text() }
func (*simulatedNode) Watch(job.ID, job.Process) func()           { return func() {} }
func (*simulatedNode) StartStep(job.Run, *job.Step, *job.Program) {}
func (*simulatedNode) SetControl(job.Run, contract.RunControl)    {}
func (*simulatedNode) StopStep(job.Run, job.StepID, *job.Cause)   {}
func (*simulatedNode) Signal(job.Run, contract.Signal)            {}
func (*simulatedNode) Renew(job.Run, time.Duration)               {}
func (*simulatedNode) ForgetStep(job.Run, job.StepID)             {}
func (*simulatedNode) Forget(job.Run)                             {}
