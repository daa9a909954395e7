package api

import (
	"net"
	"path/filepath"
	"sync"
	"testing"

	"skerry/internal/wire"
)

func TestASlowCallToALiveDaemonSucceeds(t *testing.T) {
	t.Parallel()
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	defer serving.Wait()
	defer listener.Close()
	serving.Go(func() {
		call, err := listener.Accept()
		if err != nil {
			return
		}
		defer call.Close()
		// These probes take longer than a frozen daemon is given.
		for range frozenSeconds + 2 {
			probe, err := listener.Accept()
			if err != nil {
				return
			}
			_ = probe.Close()
		}
		_ = wire.Write(call, Response{Body: wire.Marshal([]string{"late"})})
	})
	if reply, err := Reload.Do(t.Context(), Client{Socket: socket}, None{}); err != nil || len(reply) != 1 {
		t.Errorf("got %q, %v", reply, err)
	}
}
