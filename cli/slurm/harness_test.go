package slurm

import (
	"bufio"
	"bytes"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/sched"
)

var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

// daemon answers queries from fixed records, and keeps the requests that it gets.
type daemon struct {
	socket  string
	jobs    []*job.Job
	cluster api.ClusterView
	replies map[string]any // By operation; an *api.Error is a refusal.

	mu       sync.Mutex
	requests []api.Request
}

func startDaemon(t testing.TB) *daemon {
	d := &daemon{socket: filepath.Join(t.TempDir(), "s"), jobs: sampleJobs(), cluster: sampleCluster(), replies: map[string]any{
		string(api.Submit):  api.Submitted{ID: 42, Cluster: "lab"},
		string(api.Members): api.Membership{Cluster: "lab", Leader: "n1"},
		string(api.Shares):  []sched.Standing{{User: "ada", UID: 1000, Usage: 300, Fraction: 0.75}, {User: "bob", UID: 1001, Usage: 100, Fraction: 0.25}},
		string(api.Reserve): "course",
	}}
	listener, err := net.Listen("unix", d.socket)
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			var request api.Request
			if wire.Read(conn, api.MaxRequest, &request) == nil {
				_ = wire.Write(conn, d.answer(request))
			}
			_ = conn.Close()
		}
	})
	return d
}

func (d *daemon) answer(request api.Request) api.Response {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.requests = append(d.requests, request)
	reply, fixed := d.replies[request.Op]
	if refusal, refused := reply.(*api.Error); refused {
		return api.Response{Error: refusal}
	}
	var filter api.JobFilter
	switch {
	case fixed:
	case request.Op == string(api.Cluster):
		reply = d.cluster
	case (request.Op == string(api.Jobs) || request.Op == string(api.History)) && wire.Unmarshal(request.Body, &filter) == nil:
		reply = d.pick(filter)
	default:
		reply = api.None{}
	}
	return api.Response{Body: wire.Marshal(reply)}
}

func (d *daemon) pick(filter api.JobFilter) api.JobList {
	list := api.JobList{Now: noon, Cluster: "lab"}
	known := d.jobs
	if len(filter.Refs) > 0 {
		known = nil
	}
	for _, ref := range filter.Refs {
		before := len(known)
		for _, j := range d.jobs {
			if part := ref.Select(j); part != nil {
				known = append(known, part)
			}
		}
		if len(known) == before {
			list.Unknown = append(list.Unknown, ref)
		}
	}
	list.Jobs = slices.DeleteFunc(slices.Clone(known), func(j *job.Job) bool { return !filter.Passes(j) })
	return list
}

func (d *daemon) reply(op string, with any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.replies[op] = with
}

// last is the latest request of one kind.
func last[Q, R any](t *testing.T, d *daemon, op api.Call[Q, R]) (body Q) {
	t.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, request := range slices.Backward(d.requests) {
		if request.Op == string(op) {
			if err := wire.Unmarshal(request.Body, &body); err != nil {
				t.Fatal(err)
			}
			return body
		}
	}
	t.Fatalf("no %s call was made", op)
	return body
}

type outcome struct {
	status         int
	stdout, stderr bytes.Buffer
}

// prepare makes a call from a line such as "NAME=value squeue -j 7", as the user ada.
func (d *daemon) prepare(t testing.TB, line, stdin string) (*call, *outcome) {
	t.Helper()
	words, err := splitWords(line)
	if err != nil {
		t.Fatal(err)
	}
	at := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") })
	o := &outcome{}
	return &call{
		login: func(*call) ([]string, error) { return []string{"B=profile", "MODULEPATH=/opt"}, nil },
		ctx:   t.Context(), name: words[at], args: words[at+1:], environ: words[:at], client: api.Client{Socket: d.socket},
		uid: 1000, now: noon, stdin: strings.NewReader(stdin), out: bufio.NewWriter(&o.stdout), stderr: &o.stderr,
	}, o
}

func (d *daemon) run(t testing.TB, line, stdin string) *outcome {
	t.Helper()
	c, o := d.prepare(t, line, stdin)
	o.status = c.run()
	return o
}

func (d *daemon) mustRun(t *testing.T, line, stdin string) {
	t.Helper()
	if o := d.run(t, line, stdin); o.status != 0 || o.stderr.Len() > 0 {
		t.Fatalf("%s: status %d: %s", line, o.status, &o.stderr)
	}
}

func same[V any](t *testing.T, what string, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func writeFile(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}
