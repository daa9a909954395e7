package supervisor

import (
	"os"
	"sync"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/launch/protocol"
)

// logRunStarted and logRunEnded name no command, path or variable, since those may contain secrets.
func (s *supervisor) logRunStarted(j *job.Job) {
	s.log.Info("a run started", runAttributes(j)...)
}

// logRunEnded takes the exit of the batch script, or nil if that did not run on this node.
func (s *supervisor) logRunEnded(j *job.Job, scriptExit *job.Exit, result *contract.RunResult) {
	attributes := runAttributes(j)
	if scriptExit != nil {
		attributes = append(attributes, "exit", scriptExit.Status())
	}
	if result.Cause != nil {
		attributes = append(attributes, "cause", string(result.Cause.Kind))
	}
	if result.Elapsed > 0 { // It is not known for a run whose supervisor died.
		attributes = append(attributes, "elapsed", result.Elapsed)
	}
	s.log.Info("a run ended", attributes...)
}

func runAttributes(j *job.Job) []any {
	attributes := []any{"job", j.ID, "attempt", j.Attempt, "uid", j.User.UID}
	if j.Array != nil {
		attributes = append(attributes, "element", j.Label())
	}
	if j.User.Name != "" { // The journal does not keep it.
		attributes = append(attributes, "user", j.User.Name)
	}
	return attributes
}

// logFile writes to the log that the daemon opened for appending, and keeps it within protocol.MaxLogSize.
//
// When the log is full, its lines are copied to a second file, and it is emptied in place. A rename would not do:
// the supervisors of other slots have it open too, and it is where the runtime writes the trace of a crash.
type logFile struct {
	file *os.File
	dir  protocol.Dir

	mu sync.Mutex
	// size is the file's size when it was last asked for, plus what this process has written since.
	size int64
}

func newLogFile(file *os.File, dir protocol.Dir) *logFile {
	l := &logFile{file: file, dir: dir}
	l.readSize()
	return l
}

func (l *logFile) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.fits(line) {
		l.readSize() // Another supervisor may have emptied it.
	}
	if !l.fits(line) {
		l.rotate()
	}
	n, err := l.file.Write(line)
	l.size += int64(n)
	return n, err
}

func (l *logFile) fits(line []byte) bool { return l.size+int64(len(line)) <= protocol.MaxLogSize }

func (l *logFile) readSize() {
	if info, err := l.file.Stat(); err == nil {
		l.size = info.Size()
	}
}

// rotate has nowhere to report a failure. It empties the log even if there is no room for the copy.
func (l *logFile) rotate() {
	if lines, err := os.ReadFile(l.dir.Path(protocol.LogName)); err == nil {
		_ = os.WriteFile(l.dir.Path(protocol.EarlierLogName), lines, 0o600)
	}
	_ = l.file.Truncate(0)
	l.size = 0
}
