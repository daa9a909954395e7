package testdisk

import (
	"bytes"
	"errors"
	"os"
	"testing"

	"skerry/internal/durable"
)

func TestMain(m *testing.M) {
	Serve()
	os.Exit(m.Run())
}

func TestACutKeepsWhatWasSyncedAndTearsTheRest(t *testing.T) {
	d := Mount(t, 1)
	synced := bytes.Repeat([]byte("s"), 4*sectorSize)
	later := bytes.Repeat([]byte("l"), 4*sectorSize)
	seen := map[string]bool{}
	dir := d.PowerOn(0)
	for range 60 {
		d.check(os.RemoveAll(dir + "/unlisted"))
		file, err := os.Create(dir + "/file")
		d.check(err)
		_, err = file.Write(synced)
		d.check(errors.Join(err, file.Sync(), durable.SyncDir(dir)))
		_, err = file.WriteAt(later, 0)
		d.check(errors.Join(err, os.WriteFile(dir+"/unlisted", nil, 0o600)))
		d.Cut()
		if file.Sync() == nil {
			t.Fatal("a sync succeeded without power")
		}
		_ = file.Close()

		dir = d.PowerOn(0)
		got, err := os.ReadFile(dir + "/file")
		d.check(err)
		old := bytes.Count(got, []byte("s"))
		fresh := bytes.Count(got, []byte("l"))
		if old+fresh != len(synced) || old%sectorSize != 0 {
			t.Fatalf("the file holds %q", got)
		}
		seen["forgotten"] = seen["forgotten"] || fresh == 0
		seen["torn"] = seen["torn"] || fresh > 0 && old > 0
		_, err = os.Stat(dir + "/unlisted")
		seen["unlisted"] = seen["unlisted"] || err != nil
	}
	for outcome, happened := range seen {
		if !happened {
			t.Errorf("no cut left a file %s", outcome)
		}
	}
}
