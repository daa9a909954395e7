package localraft

import (
	"context"
	"io"
	"log/slog"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"skerry/node/consensus/storage"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// syncChecker is an FSM whose result for an entry is whether that was safe on disk when it was applied.
type syncChecker struct{ files *storage.Storage }

func (c syncChecker) Apply(index uint64, _ []byte) any { return c.files.Log.SyncedIndex() >= index }
func (syncChecker) Snapshot() func(io.Writer) error    { return func(io.Writer) error { return nil } }
func (syncChecker) Restore(io.Reader) error            { return nil }

func soleVoterConfig(t *testing.T, replicaID string) Config {
	files, err := storage.Create(filepath.Join(t.TempDir(), "raft"), replicaID, 1)
	must(t, err)
	must(t, files.ForceSingleVoter("node", 1))
	return configFor(files)
}

func configFor(files *storage.Storage) Config {
	return Config{
		NodeID:  "node",
		Storage: files,
		FSM:     syncChecker{files},
		Timeout: time.Hour,
		Dial:    func(context.Context, string) (net.Conn, error) { return nil, net.ErrClosed },
		OnWrite: func(error) {},
		OnAbort: func() {},
		Log:     slog.New(slog.DiscardHandler),
		RaftLog: hclog.NewNullLogger(),
	}
}

// soleLeader returns an instance that leads alone. Its timeout is so long that only CampaignIfAlone can elect it.
func soleLeader(t *testing.T) *Instance {
	config := soleVoterConfig(t, "replica")
	in, err := Start(config)
	must(t, err)
	t.Cleanup(in.Close)
	in.CampaignIfAlone()
	<-in.LeaderCh()
	return in
}

func TestALeaderSyncsAnEntryBeforeItIsApplied(t *testing.T) {
	in := soleLeader(t)
	proposer := in.NewProposer(t.Context(), in.CurrentTerm())
	go proposer.Run()
	defer proposer.Close()
	for range 3 {
		synced, err := proposer.Propose([]byte("entry")).Wait()
		must(t, err)
		if synced != true {
			t.Fatal("an entry was applied before it was synced")
		}
	}
}
