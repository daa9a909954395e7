package protocol

// This file says how the daemon starts a supervisor, which is a second run of its own binary.

import (
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/eintr"
)

const (
	// SupervisorName is the argv[0] that makes the binary a supervisor.
	SupervisorName = "skerry-supervisor"
	// SupervisorComm is that name as /proc gives it, cut to the kernel's 15 bytes.
	SupervisorComm = "skerry-supervis"
)

// A supervisor inherits these descriptors, and the log as its standard error.
const (
	LockFD     = 3 // The slot's lock, which is already locked.
	ListenerFD = 4 // The slot's socket, which already listens.
)

// Timeout bounds the daemon's wait for a supervisor to start, to answer a greeting or to exit. It is also how long
// a new supervisor waits for its daemon.
const Timeout = 30 * time.Second

// A supervisor of any release knows its predecessors by their arguments, so those can never change. Whatever else
// it has to be told goes in variables.
const (
	slotVariable     = "SKERRY_SLOT"
	logLevelVariable = "SKERRY_LOG_LEVEL"
	yieldCPUVariable = "SKERRY_YIELD_CPU"
)

// Startup is what a supervisor is told as it starts.
type Startup struct {
	Dir      Dir
	Cluster  string
	Node     string
	Slot     Slot
	LogLevel slog.Level
	// YieldCPU has its jobs give way to all else on the machine.
	YieldCPU bool
}

// Argv is the supervisor's command line.
func (s Startup) Argv() []string { return []string{SupervisorName, string(s.Dir), s.Cluster, s.Node} }

// Env is the supervisor's whole environment.
func (s Startup) Env() []string {
	return []string{
		fmt.Sprintf("%s=%d", slotVariable, s.Slot),
		fmt.Sprintf("%s=%s", logLevelVariable, s.LogLevel),
		fmt.Sprintf("%s=%t", yieldCPUVariable, s.YieldCPU),
	}
}

// ReadStartup takes the arguments after argv[0], and reads the rest from the environment.
// It reports false if no daemon started this process.
func ReadStartup(args []string) (Startup, bool) {
	slot, ok := ParseSlot(os.Getenv(slotVariable))
	if !ok || len(args) != 3 {
		return Startup{}, false
	}
	s := Startup{Dir: Dir(args[0]), Cluster: args[1], Node: args[2], Slot: slot}
	_ = s.LogLevel.UnmarshalText([]byte(os.Getenv(logLevelVariable))) // If it is missing, the level stays at info.
	s.YieldCPU = os.Getenv(yieldCPUVariable) == "true"
	return s, true
}

// OwnBuild tells this process's executable from any other that runs on the machine, whatever their versions say.
var OwnBuild = sync.OnceValue(func() string {
	var stat unix.Stat_t
	if eintr.Retry(func() error { return unix.Stat("/proc/self/exe", &stat) }) != nil {
		return "unknown" // No supervisor can be started without that link.
	}
	return fmt.Sprintf("%d:%d:%d:%d", stat.Dev, stat.Ino, stat.Size, stat.Mtim.Nano())
})
