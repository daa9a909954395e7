// Package slurmtest is for the tests of Slurm's commands. It runs a command in the test's own process, against a fake
// daemon that answers from a small sample cluster and keeps the calls that it gets.
package slurmtest

import (
	"net"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"skerry/cli/slurm/command"
	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
)

// Daemon is a fake daemon, with the commands that a test may run against it.
// It answers queries for jobs and for the cluster from its fields, and accepts every other call.
type Daemon struct {
	// A test may change Jobs and Cluster while no command runs.
	Jobs    []*job.Job
	Cluster api.ClusterView

	socket   string
	commands []command.Command

	mu      sync.Mutex     // It guards the fields below, which the goroutine that serves also uses.
	replies map[string]any // These are by the name of the call.
	calls   []api.Request
}

// Start serves the sample cluster until the test ends.
func Start(t testing.TB, commands ...command.Command) *Daemon {
	t.Helper()
	d := Unreachable(t, commands...)
	listener, err := net.Listen("unix", d.socket)
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() { d.serve(listener) })
	t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	return d
}

// Unreachable returns a daemon that does not listen, so that every call to it fails.
func Unreachable(t testing.TB, commands ...command.Command) *Daemon {
	return &Daemon{
		Jobs:     sampleJobs(),
		Cluster:  sampleCluster(),
		socket:   filepath.Join(t.TempDir(), "s"), // The path of a socket must be short.
		commands: commands,
		replies:  sampleReplies(),
	}
}

// serve answers one call on each connection, until the listener is closed.
func (d *Daemon) serve(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		var request api.Request
		if err := wire.Read(conn, api.MaxRequest, &request); err == nil {
			_ = wire.Write(conn, d.answer(request)) // The command reports a reply that it did not get.
		}
		_ = conn.Close()
	}
}

func (d *Daemon) answer(request api.Request) api.Response {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.calls = append(d.calls, request)
	reply, isFixed := d.replies[request.Op]
	if !isFixed {
		reply = d.defaultReply(request)
	}
	if refusal, isRefusal := reply.(*api.Error); isRefusal {
		return api.Response{Error: refusal}
	}
	return api.Response{Body: wire.Marshal(reply)}
}

func (d *Daemon) defaultReply(request api.Request) any {
	switch request.Op {
	case string(api.Cluster):
		return d.Cluster
	case string(api.Jobs), string(api.History):
		var filter api.JobFilter
		if err := wire.Unmarshal(request.Body, &filter); err == nil {
			return d.listJobs(filter)
		}
	}
	return api.None{}
}

func (d *Daemon) listJobs(filter api.JobFilter) api.JobList {
	list := api.JobList{Now: Noon, Cluster: clusterName}
	if len(filter.Refs) == 0 {
		list.Jobs = slices.Clone(d.Jobs)
	}
	for _, ref := range filter.Refs {
		found := false
		for _, j := range d.Jobs {
			if selected := ref.Select(j); selected != nil {
				list.Jobs = append(list.Jobs, selected)
				found = true
			}
		}
		if !found {
			list.Unknown = append(list.Unknown, ref)
		}
	}
	list.Jobs = slices.DeleteFunc(list.Jobs, func(j *job.Job) bool { return !filter.Passes(j) })
	return list
}

// Reply fixes the reply to every later call of this name. An *api.Error refuses the call.
func (d *Daemon) Reply(call string, reply any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.replies[call] = reply
}

// Calls lists the calls that the daemon has got, the oldest first.
func (d *Daemon) Calls() []api.Request {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.calls)
}

// Last returns the request of the latest call of one kind. It fails the test if there was none.
func Last[Q, R any](t testing.TB, d *Daemon, call api.Call[Q, R]) Q {
	t.Helper()
	var body Q
	for _, request := range slices.Backward(d.Calls()) {
		if request.Op != string(call) {
			continue
		}
		if err := wire.Unmarshal(request.Body, &body); err != nil {
			t.Fatal(err)
		}
		return body
	}
	t.Fatalf("no %s call was made", call)
	return body
}
