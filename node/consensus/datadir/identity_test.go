package datadir

import (
	"os"
	"slices"
	"testing"

	"skerry/bus"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNoFlippedBitChangesTheIdentityUnnoticed(t *testing.T) {
	d, err := Open(t.TempDir())
	must(t, err)
	defer d.Close()
	must(t, d.Prepare(true))
	must(t, d.Update(func(self *Identity) {
		self.Replicas = []Replica{{Peer: bus.Peer{ID: self.ID, Name: "n1"}, Voter: true}}
	}))
	path := d.IdentityPath()
	want := d.Identity()
	sound, err := os.ReadFile(path)
	must(t, err)
	for at := range sound {
		flipped := slices.Clone(sound)
		flipped[at] ^= 1
		must(t, os.WriteFile(path, flipped, 0o600))
		got, err := readIdentity(path)
		if err == nil && (got.ID != want.ID || got.Cluster != want.Cluster || got.Epoch != want.Epoch) {
			t.Errorf("byte %d: read as %+v", at, got)
		}
	}
}
