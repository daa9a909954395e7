package simulate

import (
	"strings"
	"testing"
)

func TestALineOverTheLimitIsNamed(t *testing.T) {
	_, err := readTrace(strings.NewReader("; MaxProcs: 4\n" + strings.Repeat("1", maxLineLength+1)))
	if err == nil || !strings.Contains(err.Error(), "line 2 is over the limit of 64 KiB") {
		t.Error(err)
	}
}
