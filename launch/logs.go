package launch

import (
	"os"
	"strings"

	"skerry/launch/protocol"
)

// LogFiles lists the paths of the supervisors' log files that exist in dir, which is a Config.Dir.
// The one with the earlier lines comes first.
func LogFiles(dir string) []string {
	var paths []string
	for _, name := range []string{protocol.EarlierLogName, protocol.LogName} {
		path := protocol.Dir(dir).Path(name)
		if _, err := os.Stat(path); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// logPath is the same for every slot.
func (s *slotClient) logPath() string { return s.client.dir.Path(protocol.LogName) }

// openLog opens the log for a new supervisor. A supervisor keeps its own lines within the bound, but not the traces
// of its crashes, so a log that has outgrown the bound is emptied here.
func (s *slotClient) openLog() (*os.File, error) {
	flag := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if info, err := os.Stat(s.logPath()); err == nil && info.Size() > protocol.MaxLogSize {
		flag |= os.O_TRUNC
	}
	return os.OpenFile(s.logPath(), flag, 0o600)
}

// lastLogLine is where a supervisor that could not start says why.
func (s *slotClient) lastLogLine() string {
	data, _ := os.ReadFile(s.logPath()) // The line only adds to another error.
	text := strings.TrimSpace(string(data))
	return text[strings.LastIndexByte(text, '\n')+1:]
}
