package rest

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"golang.org/x/sys/unix"

	"skerry/cli/slurm/control"
	"skerry/cli/slurm/document"
	"skerry/cli/slurm/slurmtest"
	"skerry/cli/slurm/submit"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/token"
)

const (
	v41 = "/slurm/v0.0.41/"
	// least is the fields that every job needs.
	least = `"script": "#!/bin/sh\ntrue\n", "current_working_directory": "/home/ada", "environment": ["A=b"]`
)

// rig is the routes in front of a fake daemon, which takes every token for ada's.
type rig struct {
	*slurmtest.Daemon
	t      *testing.T
	server *httptest.Server
}

func newRig(t *testing.T) *rig {
	d := slurmtest.Start(t, submit.Sbatch(), control.Scontrol())
	d.Reply(string(api.Caller), job.User{UID: 1000, Name: "ada"})
	server := httptest.NewServer(NewHandler(d.Invocation(t, "sbatch", "").Client, token.Transport{}))
	t.Cleanup(server.Close)
	return &rig{Daemon: d, t: t, server: server}
}

type answer struct {
	status   int
	Errors   []document.Error
	Warnings []document.Warning
	Jobs     []struct {
		ID int `json:"job_id"`
	}
	text string
}

// send makes a request with a token. A header is "NAME: VALUE".
func (r *rig) send(method, path, body string, headers ...string) answer {
	r.t.Helper()
	request, err := http.NewRequest(method, r.server.URL+path, strings.NewReader(body))
	if err != nil {
		r.t.Fatal(err)
	}
	request.Header.Set("X-SLURM-USER-TOKEN", "t")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := r.server.Client().Do(request)
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // A text that is cut short is no JSON.
	got := answer{status: response.StatusCode, text: string(text)}
	if err := json.Unmarshal(text, &got); err != nil {
		r.t.Fatalf("%s %s: %v in %s", method, path, err, text)
	}
	return got
}

func (r *rig) submit(fields string) answer {
	r.t.Helper()
	return r.send("POST", v41+"job/submit", `{"job": {`+least+`, `+fields+`}}`)
}

func (a answer) requireSuccess(t *testing.T, what string) {
	t.Helper()
	if a.status != http.StatusOK || len(a.Errors)+len(a.Warnings) > 0 {
		t.Fatalf("%s: status %d, %+v, %+v", what, a.status, a.Errors, a.Warnings)
	}
}

func (a answer) requireError(t *testing.T, what string, status int, phrase string) {
	t.Helper()
	if a.status != status || len(a.Errors) != 1 || !strings.Contains(a.Errors[0].Description, phrase) {
		t.Errorf("%.80s: status %d and %+v, want %d and %q", what, a.status, a.Errors, status, phrase)
	}
}

func TestCancelTakesASignalAndItsFlags(t *testing.T) {
	r := newRig(t)
	for query, want := range map[string]api.Cancellation{
		"":                               {},
		"?signal=SIGKILL":                {},
		"?signal=USR1&flags=BATCH_JOB":   {Signal: int(unix.SIGUSR1), Batch: true},
		"?signal=SIGKILL&flags=FULL_JOB": {Signal: int(unix.SIGKILL), Full: true},
	} {
		r.send("DELETE", v41+"job/8_2"+query, "").requireSuccess(t, query)
		want.Filter.Refs = slurmtest.Refs(t, "8_2")
		slurmtest.Equal(t, query, slurmtest.Last(t, r.Daemon, api.Cancel), want)
	}
}

func TestRoutesAndTheirErrors(t *testing.T) {
	r := newRig(t)
	for _, path := range strings.Fields(`ping diag jobs jobs/ job/7 job/8_3 nodes node/N1 partitions partition/gpu
		reservations shares`) {
		r.send("GET", v41+path, "").requireSuccess(t, path)
	}
	for path, phrase := range map[string]string{
		v41 + "job/99":            "not in the queue",
		v41 + "node/n9":           "no node",
		v41 + "partition/x":       "no partition",
		v41 + "reservation/x":     "no reservation",
		v41 + "reconfigure":       "does not have",
		"/slurm/v0.0.42/ping":     "Under /slurm/v0.0.41/",
		"/slurm/":                 "does not have",
		"/slurmdb/v0.0.41/users/": "does not have",
	} {
		r.send("GET", path, "").requireError(t, path, http.StatusNotFound, phrase)
	}
	r.send("PUT", v41+"jobs", "").requireError(t, "PUT", http.StatusNotFound, "does not have PUT")

	const history = "/slurmdb/v0.0.41/jobs?start_time=1000&"
	got := r.send("GET", history+"users=ada&state=FAILED&state=TIMEOUT&show_batch_script=false", "")
	if len(got.Jobs) != 1 || got.Jobs[0].ID != 5 {
		t.Errorf("the failed jobs of ada are %+v", got)
	}
	r.send("GET", history+"exit_code=3", "").requireError(t, "filter", http.StatusUnprocessableEntity, "exit_code")

	r.Reply(string(api.Jobs), api.Errorf(api.Unreachable, "there is no leader"))
	r.send("GET", v41+"jobs", "").requireError(t, "outage", http.StatusServiceUnavailable, "no leader")
	r.send("POST", v41+"job/10", `{"tasks": 2}`).requireError(t, "outage", http.StatusServiceUnavailable, "no leader")
}

func TestEveryCallCarriesTheToken(t *testing.T) {
	r := newRig(t)
	r.send("GET", v41+"jobs", "", "X-SLURM-USER-TOKEN: ").requireError(t, "none", http.StatusUnauthorized, "no token")
	slurmtest.Equal(t, "calls without a token", len(r.Calls()), 0)
	r.send("GET", v41+"jobs", "", "X-SLURM-USER-NAME: bob").requireError(t, "bob", http.StatusForbidden, "that of ada")
	r.send("GET", v41+"jobs", "", "X-SLURM-USER-TOKEN: ", "Authorization: bearer t", "X-SLURM-USER-NAME: ada").
		requireSuccess(t, "bearer")
	r.submit(`"required_nodes": ["n1"]`).requireSuccess(t, "submit")
	for _, request := range r.Calls() {
		slurmtest.Equal(t, request.Op, request.Token, "t")
	}
}

func TestOneUsersRequestsHoldUpNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := newTurns()
		ctx, cancel := context.WithCancel(t.Context())
		active := make(chan struct{}, maxPerUser)
		stall := func() error {
			active <- struct{}{}
			<-ctx.Done()
			return ctx.Err()
		}
		var requests sync.WaitGroup
		for range maxPerUser {
			requests.Go(func() { _ = turns.run(ctx, 1, stall) }) // Each ends with the context's error.
		}
		synctest.Wait()
		slurmtest.Equal(t, "active", len(active), maxActivePerUser)
		if err := turns.run(ctx, 1, stall); !api.Is(err, tooMany) {
			t.Errorf("one request more gets %v", err)
		}
		if err := turns.run(ctx, 2, func() error { return nil }); err != nil {
			t.Errorf("another user gets %v", err)
		}
		cancel()
		requests.Wait()
		slurmtest.Equal(t, "left over", len(turns.users)+len(turns.active), 0)
	})
}
