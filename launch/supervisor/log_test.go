package supervisor

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"skerry/launch/protocol"
)

func TestTheLogIsBoundedAndKeepsItsLatestLines(t *testing.T) {
	dir := protocol.Dir(t.TempDir())
	file, err := os.OpenFile(dir.Path(protocol.LogName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	log := newLogFile(file, dir)
	var written []byte
	for i := 0; len(written) < 3*protocol.MaxLogSize; i++ {
		line := fmt.Appendf(nil, "%10000d\n", i)
		if _, err := log.Write(line); err != nil {
			t.Fatal(err)
		}
		written = append(written, line...)
	}

	var kept []byte
	for _, name := range []string{protocol.EarlierLogName, protocol.LogName} {
		lines, err := os.ReadFile(dir.Path(name))
		if err != nil || len(lines) > protocol.MaxLogSize {
			t.Fatalf("%s has %d bytes: %v", name, len(lines), err)
		}
		kept = append(kept, lines...)
	}
	if len(kept) < protocol.MaxLogSize || !bytes.HasSuffix(written, kept) {
		t.Errorf("the %d bytes that were kept are too few, or not the latest", len(kept))
	}
}
