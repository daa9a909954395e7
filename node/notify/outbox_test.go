package notify

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestFailingAndHungMailHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	script := `cd "$0"; read what; case $what in
		hung) exec sleep 1000 ;;
		refused) exit 67 ;;
		flaky) mkdir tried && exit 75 ;;
		esac; touch $what`
	o := openOutbox(filepath.Join(dir, "spool"), slog.New(slog.DiscardHandler))
	o.add(message{Owner: 1, Text: "hung\n", Queued: time.Now()})
	for _, text := range []string{"refused\n", "flaky\n", "plain\n"} {
		o.add(message{Owner: 2, Text: text, Queued: time.Now()})
	}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { o.run(ctx, func() []string { return []string{"sh", "-c", script, dir} }) })
	for deadline := time.Now().Add(sendTimeout / 2); ; time.Sleep(10 * time.Millisecond) {
		_, errFlaky := os.Stat(filepath.Join(dir, "flaky"))
		_, errPlain := os.Stat(filepath.Join(dir, "plain"))
		problem := o.problem()
		sent := errFlaky == nil && errPlain == nil
		if sent && problem != nil && strings.Contains(problem.What, "67), and keeps 1 mail") {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(errFlaky, errPlain, problem)
		}
	}
}

func TestACommandThatLeavesAChildHasSent(t *testing.T) {
	t.Parallel()
	// The child holds the output open until that is closed on it.
	if failed := send(t.Context(), []string{"sh", "-c", "while echo; do sleep 0.1; done &"}, "text"); failed != nil {
		t.Error(failed.detail)
	}
}

func TestFloodsLeaveRoomForOtherOwners(t *testing.T) {
	q := newQueue()
	const flooders = 10
	for uid := range uint32(flooders) {
		if !q.hasRoom(uid) {
			t.Fatalf("owner %d has no room for a first mail", uid)
		}
		for q.hasRoom(uid) {
			q.add(&mail{message: message{Owner: uid}, size: minMailSize})
		}
	}
	if q.bytesOf(0) != maxOwnerBytes || q.bytes > maxBytes+flooders*assuredBytes {
		t.Errorf("the first owner has %d bytes of %d", q.bytesOf(0), q.bytes)
	}
}
