package snapshots

import (
	"bytes"
	"crypto/rand"
	"io"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

func TestASnapshotIsSyncedAsItIsWritten(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	store, err := Open(t.TempDir(), hclog.NewNullLogger())
	check(err)
	_, transport := raft.NewInmemTransport("")
	created, err := store.Create(raft.SnapshotVersionMax, 1, 1, raft.Configuration{}, 1, transport)
	check(err)
	sink := store.Paced(created).(*pacedSink)
	syncs := 0
	realSync := sink.sync
	sink.sync = func() error {
		syncs++
		return realSync()
	}

	content := make([]byte, 3*syncEvery+1)
	_, _ = rand.Read(content)
	for _, part := range [][]byte{content[:syncEvery-1], content[syncEvery-1:]} {
		_, err := sink.Write(part)
		check(err)
	}
	check(sink.Close())
	_, stored, err := store.Open(sink.ID())
	check(err)
	defer stored.Close()
	read, err := io.ReadAll(stored)
	check(err)
	if syncs != 3 || !bytes.Equal(read, content) {
		t.Errorf("there were %d syncs, and %d bytes were read back", syncs, len(read))
	}
}
