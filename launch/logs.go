package launch

import (
	"log/slog"
	"os"
	"path/filepath"
)

// logLevelVariable tells a supervisor the level of its log.
const logLevelVariable = "SKERRY_LOG_LEVEL"

// LogFiles lists the paths of the supervisors' log files that exist in dir, which is a Config.Dir.
func LogFiles(dir string) []string {
	paths, _ := filepath.Glob(filepath.Join(dir, logName+"*")) // A bad pattern matches nothing.
	return paths
}

func logLevel() slog.Level {
	var level slog.Level
	_ = level.UnmarshalText([]byte(os.Getenv(logLevelVariable))) // Without it, the level is info.
	return level
}
