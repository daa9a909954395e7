package gossip

import (
	"crypto/rand"
	"net"
	"testing"
	"time"

	"skerry/internal/testlog"
)

func TestJunkOnThePortIsLoggedOnceForEachKind(t *testing.T) {
	var recorder testlog.Recorder
	a, err := tryStartLogged(t, recorder.Logger(), time.Hour, "a", "1")
	if err != nil {
		t.Fatal(err)
	}
	for range 100 {
		socket, err := net.Dial("udp", a.addr())
		if err != nil {
			t.Fatal(err)
		}
		_, _ = socket.Write([]byte("\x01" + rand.Text() + rand.Text())) // The first byte is the encryption's version.
		_ = socket.Close()
	}
	recorder.Await(t, "level=ERROR", "library=memberlist", "Decrypt packet failed")

	// Packets are read in order, so once a later one has had its effect, all the junk has been seen.
	b := startAt(t, time.Hour, "b", "2", a.addr())
	sees(t, a, "b", func(Member) bool { return true })
	b.UpdateMeta(func(meta *Meta) { meta.Term = 7 })
	sees(t, a, "b", func(m Member) bool { return m.Term == 7 })
	if warnings := recorder.Warnings(); len(warnings) != 1 {
		t.Errorf("want one line, got %q", warnings)
	}
	recorder.Await(t, "level=DEBUG", "library=memberlist")
}

func TestAFailedMemberIsLoggedAtInfo(t *testing.T) {
	var recorder testlog.Recorder
	a, err := tryStartLogged(t, recorder.Logger(), quick, "a", "1")
	if err != nil {
		t.Fatal(err)
	}
	b := start(t, "b", "2", a.addr())
	sees(t, a, "b", func(Member) bool { return true })
	b.config.Bus.Close()
	recorder.Await(t, "level=INFO", "library=memberlist", "as failed")
}
