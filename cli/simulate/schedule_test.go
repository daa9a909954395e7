package simulate

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAScheduleReplacesOnlyASchedule(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	for text, allowed := range map[string]bool{"": true, "1,0\n2,5\n": true, smallLog: false, "1,2,3\n": false} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := checkSchedulePath(path); (err == nil) != allowed {
			t.Errorf("%.20q: %v", text, err)
		}
	}
}
