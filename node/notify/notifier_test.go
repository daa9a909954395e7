package notify

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"skerry/job"
	"skerry/node/config"
	"skerry/node/schema"
	"skerry/node/state"
)

// rig is a Notifier on a node that leads, with a log that commits at once.
type rig struct {
	*Notifier
	mu    sync.Mutex // It guards state.
	state *state.State
}

func newRig(t *testing.T, settings *config.Settings) *rig {
	r := &rig{state: state.New()}
	r.Notifier = New(Config{
		ReadState: func(look func(*state.State)) {
			r.mu.Lock()
			defer r.mu.Unlock()
			look(r.state)
		},
		Leads: func() bool { return true },
		Commit: func(_ context.Context, update *state.OutboxUpdate) bool {
			r.apply(state.Entry{Notified: update}, time.Now())
			return true
		},
		Now: time.Now,
		Log: slog.New(slog.DiscardHandler),
	})
	r.apply(state.Entry{Began: &state.Began{Settings: settings}}, time.Now())
	r.apply(state.Entry{Upgraded: schema.Format}, time.Now())
	var running sync.WaitGroup
	running.Go(func() { r.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return r
}

func (r *rig) apply(entry state.Entry, at time.Time) state.Effects {
	r.mu.Lock()
	defer r.mu.Unlock()
	entry.Format = r.state.Format
	entry.At = at
	effects := r.state.Apply(&entry)
	for _, change := range effects.Changes {
		r.Note(change)
	}
	return effects
}

// endJob submits a job that asks to be told of its end, and cancels it.
func (r *rig) endJob(uid uint32, name, address string, at time.Time) {
	request := job.Request{Name: name, MailTypes: []string{"END"}, MailUser: address}
	j := job.Job{User: job.User{UID: uid, Name: fmt.Sprint("user", uid)}, Request: request}
	id := r.apply(state.Entry{Submitted: &state.Submission{Job: j}}, at).Answer.Job
	r.apply(state.Entry{By: state.Caller{Admin: true}, Cancelled: &schema.JobFilter{Refs: []job.Ref{{ID: id}}}}, at)
}

// await waits until the files exist and the problems have a phrase. It gives up before a hung mail would.
func (r *rig) await(t *testing.T, phrase string, files ...string) {
	t.Helper()
	for deadline := time.Now().Add(sendTimeout / 2); ; time.Sleep(10 * time.Millisecond) {
		var missing error
		for _, file := range files {
			if _, err := os.Stat(file); err != nil {
				missing = err
			}
		}
		if missing == nil && strings.Contains(fmt.Sprint(r.Problems()), phrase) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(missing, r.Problems())
		}
	}
}

func TestFailingAndHungMailHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	script := `cd "$0"; what=$(sed -n 's/^Subject:.*(\(.*\)).*/\1/p'); case $what in
		hung) exec sleep 1000 ;;
		refused) exit 67 ;;
		flaky) mkdir tried && exit 75 ;;
		esac; touch $what`
	r := newRig(t, &config.Settings{MailCommand: []string{"sh", "-c", script, dir}})
	r.endJob(1, "hung", "", time.Now())
	for _, name := range []string{"refused", "flaky", "plain"} {
		r.endJob(2, name, "", time.Now())
	}
	r.await(t, "67), and keeps 1 mail", filepath.Join(dir, "flaky"), filepath.Join(dir, "plain"))
}

func TestAHungWebhookHoldsUpNoOtherUsersPostAndNoMail(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if r.URL.Path == "/hung" {
			<-r.Context().Done()
			return
		}
		_ = os.WriteFile(filepath.Join(dir, "posted"), nil, 0o600) // The test fails without it.
	}))
	t.Cleanup(server.Close)
	mailed := filepath.Join(dir, "mailed")
	r := newRig(t, &config.Settings{MailCommand: []string{"touch", mailed}, Webhooks: []string{server.URL + "/"}})
	r.webhooks.timeout = time.Hour
	r.endJob(1, "", server.URL+"/hung", time.Now())
	r.endJob(1, "", "", time.Now())
	r.endJob(2, "", server.URL+"/sound", time.Now())
	r.await(t, "", mailed, filepath.Join(dir, "posted"))
}

func TestAPostThatIsNoLongerAllowedIsShownAndThenGivenUp(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("it was posted")
	}))
	t.Cleanup(server.Close)
	r := newRig(t, &config.Settings{})
	r.endJob(1, "", server.URL, time.Now())
	r.endJob(2, "", server.URL, time.Now().Add(-maxPostAge))
	r.await(t, "user1's job 1, as no prefix in `webhooks`")
	r.await(t, "has given up 1 post")
}

func TestACommandThatLeavesAChildHasSent(t *testing.T) {
	t.Parallel()
	// The child holds the output open until that is closed on it.
	if failed := send(t.Context(), []string{"sh", "-c", "while echo; do sleep 0.1; done &"}, "text"); failed != nil {
		t.Error(failed.detail)
	}
}
