package cli

import (
	"path/filepath"
	"testing"

	"skerry/node/config"
)

func TestTheFirstNodeListensOnThePortOfItsAddress(t *testing.T) {
	for address, want := range map[string]int{"n1": config.DefaultPort, "n1:9000": 9000, "[::1]:9001": 9001} {
		dir := t.TempDir()
		path := filepath.Join(dir, "skerry.toml")
		if err := initCluster(path, filepath.Join(dir, "state"), "lab", address); err != nil {
			t.Fatal(err)
		}
		if file, err := config.Load(path); err != nil || file.Local.Port != want {
			t.Errorf("%s: want port %d, got %+v, %v", address, want, file, err)
		}
	}
}
