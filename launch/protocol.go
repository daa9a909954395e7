package launch

import (
	"bufio"
	"fmt"
	"io"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/eintr"
	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/contract"
)

const (
	// format numbers the supervisor's messages and its journal. Adding a field does not change it.
	format = 1
	// maxMessage leaves room for the largest script, environment and layout together.
	maxMessage = 256 << 20

	socketName  = "supervisor.sock"
	lockName    = "supervisor.lock"
	logName     = "supervisor.log"
	journalName = "journal"
)

// greeting opens a connection to the supervisor. Without Attach it is the
// daemon's one line of commands, and the answer is a welcome.
type greeting struct {
	Format int      `json:"format"`
	Build  string   `json:"build,omitzero"` // Empty from the first release.
	Attach *stepKey `json:"attach,omitzero"`
	Secret []byte   `json:"secret,omitzero"` // With it, the socket to attach follows.
}

type stepKey struct {
	Run  job.Run    `json:"run"`
	Step job.StepID `json:"step"`
}

// welcome is followed by reports, starting with every event that was not forgotten.
type welcome struct {
	Format int                        `json:"format"`
	Build  string                     `json:"build,omitzero"` // Empty from the first release.
	PID    int                        `json:"pid"`
	Held   []contract.RecordedRun     `json:"held,omitzero"`
	Gaps   []contract.UnenforcedLimit `json:"gaps,omitzero"`
}

type verb string

const (
	startRun   verb = "start_run"
	startStep  verb = "start_step"
	setTerms   verb = "set_terms"
	stopStep   verb = "stop_step"
	signalRun  verb = "signal"
	renewLease verb = "renew"
	forgetStep verb = "forget_step"
	forgetRun  verb = "forget"

	// These are answered.
	askLive     verb = "live"
	askStreams  verb = "has_streams"
	askAdopt    verb = "adopt"
	askHealth   verb = "health"
	askBusy     verb = "busy"
	askShutdown verb = "shutdown"
)

// command goes from the daemon to the supervisor. Its verb says which fields count.
type command struct {
	Verb     verb       `json:"verb"`
	Question uint64     `json:"question,omitzero"`
	Run      job.Run    `json:"run,omitzero"`
	StepID   job.StepID `json:"step_id,omitzero"`

	Job     *job.Job               `json:"job,omitzero"`
	Host    *contract.HostSettings `json:"host,omitzero"`
	Env     []string               `json:"env,omitzero"`
	Terms   contract.RunControl    `json:"terms,omitzero"`
	Step    *job.Step              `json:"step,omitzero"`
	Program *job.Program           `json:"program,omitzero"`
	Cause   *job.Cause             `json:"cause,omitzero"`
	Signal  contract.Signal        `json:"signal,omitzero"`
	PID     int                    `json:"pid,omitzero"`
	Moment  time.Duration          `json:"moment,omitzero"` // On BootClock: when the run began, or when its lease ends.
}

// report goes from the supervisor to the daemon: an event, or the answer to a question.
type report struct {
	Event    *contract.Event    `json:"event,omitzero"`
	Question uint64             `json:"question,omitzero"`
	Error    string             `json:"error,omitzero"`
	Live     contract.LiveUsage `json:"live,omitzero"`
	Busy     bool               `json:"busy,omitzero"`
	Troubles []contract.Problem `json:"troubles,omitzero"`
}

// ownBuild tells this process's executable from any other that is running on the machine, whatever its version says.
var ownBuild = sync.OnceValue(func() string {
	var stat unix.Stat_t
	if eintr.Retry(func() error { return unix.Stat("/proc/self/exe", &stat) }) != nil {
		return "unknown" // No supervisor can be started without that link.
	}
	return fmt.Sprintf("%d:%d:%d:%d", stat.Dev, stat.Ino, stat.Size, stat.Mtim.Nano())
})

func checkFormat(what string, found int) error {
	if found > format {
		return fmt.Errorf("%s has format %d, and this skerry knows only up to %d; run the newer release on this node", what, found, format)
	}
	return nil
}

const streamBuffer = 64 << 10

func bufferedReader(r io.Reader) *bufio.Reader { return bufio.NewReaderSize(r, streamBuffer) }

// writeAll sends a batch in as few writes as it fits in.
func writeAll[T any](w *bufio.Writer, messages []T) error {
	for i := range messages {
		if err := wire.Write(w, &messages[i]); err != nil {
			return err
		}
	}
	return w.Flush()
}
