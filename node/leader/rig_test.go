package leader

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/consensus"
	"skerry/node/history"
	"skerry/node/protocol"
	"skerry/node/state"
	"skerry/sched"
	"skerry/topology"
)

// rig is a Core with a real state. Its log applies entries, and its passes run, only when a test says so.
type rig struct {
	// beforeCoreHears, if set, is called when the state has applied an entry and the core has not been told yet.
	beforeCoreHears func(*state.Entry)

	t     *testing.T
	now   time.Time
	state *state.State
	core  *Core
	// file is the leader's config file. Nil stands for an empty one.
	file *config.Settings

	proposals []testProposal
	// sent is the messages to each node that the test has not taken yet.
	sent     map[string][]*protocol.Assignments
	sessions map[string]string
	history  testHistory
	diskErr  error
	votes    consensus.Votes
	reboots  consensus.Reboots // The core has last said to expect these.
	lastID   int
}

type testProposal struct {
	entry *state.Entry
	then  OnApplied
}

var (
	ann = job.User{UID: 1001, Name: "ann"}
	bob = job.User{UID: 1002, Name: "bob"}
	// The caller with uid 0 is an admin.
	root = job.User{Name: "root"}
)

// newRig has n1 lead a new cluster, which these nodes have joined.
func newRig(t *testing.T, nodes ...string) *rig {
	r := &rig{t: t, now: time.Now(), state: state.New()}
	r.elect()
	for _, name := range nodes {
		r.join(name)
	}
	return r
}

// elect begins a new term. What the last leader had proposed is lost.
func (r *rig) elect() {
	r.proposals = nil
	r.sent = map[string][]*protocol.Assignments{}
	r.sessions = map[string]string{}
	settings := cmp.Or(r.file, &config.Default().Settings)
	self := Identity{Name: "n1", Epoch: 1, Format: api.Format, Settings: settings}
	r.core = NewCore(r.now, self, r.state, r, 0)
	r.settle()
}

func (r *rig) Propose(entry *state.Entry, then OnApplied) {
	r.proposals = append(r.proposals, testProposal{entry, then})
}

func (r *rig) Send(node string, message *protocol.Assignments) {
	r.sent[node] = append(r.sent[node], message)
}

func (r *rig) Votes() consensus.Votes { return r.votes }

func (r *rig) ExpectReboots(reboots consensus.Reboots) { r.reboots = reboots }

func (r *rig) JobChanged(state.Change) {}
func (r *rig) RemoveNodes([]string)    {}
func (r *rig) CheckDiskSpace() error   { return r.diskErr }

// settle applies entries and runs passes until none is left.
func (r *rig) settle() {
	for {
		r.core.Flush(r.now)
		if len(r.proposals) > 0 {
			next := r.proposals[0]
			r.proposals = r.proposals[1:]
			effects := r.state.Apply(next.entry)
			if r.beforeCoreHears != nil {
				r.beforeCoreHears(next.entry)
			}
			r.core.Applied(r.now, next.then, &effects)
			continue
		}
		snapshot, due := r.core.BeginPass(r.now)
		if !due {
			return
		}
		r.core.FinishPass(r.now, snapshot, sched.Pass(r.now, snapshot))
	}
}

func (r *rig) tick(after time.Duration) {
	r.now = r.now.Add(after)
	r.core.Tick(r.now)
	r.settle()
}

func (r *rig) newID() string {
	r.lastID++
	return fmt.Sprint(r.lastID)
}

// helloOf describes a node with two CPUs.
func helloOf(name string) *protocol.Hello {
	machine := topology.Machine{Cores: []topology.Core{{Threads: []int{0}}, {Threads: []int{1}}}, Memory: topology.GiB}
	joined := state.Joined{Name: name, Journal: name, Address: name + ":1", Machine: machine, Format: api.Format}
	joined.Boot = "first"
	return &protocol.Hello{Joined: joined}
}

// sayHello begins a new session, and applies nothing.
func (r *rig) sayHello(hello *protocol.Hello) {
	r.sessions[hello.Name] = r.newID()
	report := &protocol.NodeReport{Node: hello.Name, Session: r.sessions[hello.Name], Hello: hello}
	report.Heartbeat = &protocol.Heartbeat{Clock: r.now}
	r.core.Report(r.now, report)
}

// join opens a node's session, and acknowledges the first message in it.
func (r *rig) join(name string) {
	r.t.Helper()
	r.sayHello(helloOf(name))
	r.settle()
	r.receive(name)
}

func (r *rig) report(node string, report protocol.NodeReport) {
	report.Node = node
	report.Session = r.sessions[node]
	r.core.Report(r.now, &report)
	r.settle()
}

// take removes the one message that a node has been sent.
func (r *rig) take(node string) *protocol.Assignments {
	r.t.Helper()
	messages := r.sent[node]
	if len(messages) != 1 {
		r.t.Fatalf("%s has been sent %d messages, want 1", node, len(messages))
	}
	delete(r.sent, node)
	return messages[0]
}

// receive takes a message and acknowledges it.
func (r *rig) receive(node string) *protocol.Assignments {
	r.t.Helper()
	message := r.take(node)
	r.report(node, protocol.NodeReport{Acked: message.Seq})
	return message
}

// testCall is a call, and its reply once that has come.
type testCall[R any] struct {
	rig     *rig
	message protocol.Call
	reply   *protocol.Reply
}

// start makes a call, and applies nothing.
func start[Q, R any](r *rig, user job.User, op api.Call[Q, R], request Q) *testCall[R] {
	call := &testCall[R]{rig: r}
	call.message.Request = api.Request{Op: string(op), ID: r.newID(), Body: wire.Marshal(request)}
	call.message.User = user
	call.message.Root = user.UID == 0
	call.send()
	return call
}

func (c *testCall[R]) send() {
	c.reply = nil
	c.rig.core.Call(c.rig.now, new(c.message), c)
}

func (c *testCall[R]) Respond(makeReply ReplyFunc) {
	if c.reply != nil {
		c.rig.t.Errorf("the call %s got a second reply", c.message.Op)
	}
	c.reply = new(makeReply(c.rig.history))
}

func (c *testCall[R]) RespondAtOnce(makeReply func() protocol.Reply) {
	c.Respond(func(History) protocol.Reply { return makeReply() })
}

func (c *testCall[R]) WithHistory(read func(History) func(time.Time)) { read(c.rig.history)(c.rig.now) }

// result settles the log, and returns the body of the reply.
func (c *testCall[R]) result() R {
	t := c.rig.t
	t.Helper()
	c.rig.settle()
	if c.reply == nil || c.reply.Body == nil {
		t.Fatalf("the call %s got %+v", c.message.Op, c.reply)
	}
	body, err := api.Call[api.None, R]("").Decode(c.reply.Body)
	if err != nil {
		t.Fatal(err)
	}
	return body
}

// expectRefusal settles the log, and checks that the call was refused with these words.
func (c *testCall[R]) expectRefusal(words string) {
	t := c.rig.t
	t.Helper()
	c.rig.settle()
	if c.reply == nil || c.reply.Error == nil || !strings.Contains(c.reply.Error.Message, words) {
		t.Fatalf("the call %s got %+v, want a refusal with %q", c.message.Op, c.reply, words)
	}
}

// batchJob asks for a whole node.
func batchJob() api.Submission {
	request := job.Request{Batch: true, Command: "secret.sh", SharedShape: &job.Shape{CPUsPerTask: 2}}
	return api.Submission{Request: request, Program: &job.Program{Script: "#!/bin/sh\n"}}
}

func (r *rig) submit(user job.User, submission api.Submission) job.ID {
	r.t.Helper()
	return start(r, user, api.Submit, submission).result().ID
}

// testHistory is the jobs that have left the state.
type testHistory []*job.Job

// Query gives one job in each batch.
func (h testHistory) Query(filter *api.HistoryFilter, after uint64) ([]*job.Job, uint64, error) {
	for i := after; i < uint64(len(h)); i++ {
		if j := history.NewPicker(filter).Pick(h[i]); j != nil {
			return []*job.Job{j}, i + 1, nil
		}
	}
	return nil, 0, nil
}

// Scan visits one job in each batch. The first job's row has the number 1.
func (h testHistory) Scan(scan history.Scan) (uint64, error) {
	row := cmp.Or(scan.Before, uint64(len(h))+1) - 1
	if row == 0 {
		return 0, nil
	}
	j := h[row-1]
	summary := history.SummaryOf(j, j.Ended)
	summary.Row = row
	if more, err := scan.Visit(&summary, func() (*job.Job, error) { return j, nil }); !more {
		return 0, err
	}
	return row, nil
}

// Program gives each job its comment for a script. A job without one has lost its script.
func (h testHistory) Program(run job.Run) (*job.Program, error) {
	for _, j := range h {
		if j.Run() == run && j.Request.Comment != "" {
			return &job.Program{Script: j.Request.Comment}, nil
		}
	}
	return nil, history.ErrDropped
}

func (c *testCall[R]) WithoutLock(work func() func(time.Time)) { work()(c.rig.now) }
