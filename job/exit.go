package job

import (
	"fmt"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Exit is how a process ended: with a Code of its own, or by a Signal. The zero value is success.
type Exit struct {
	Code   int `json:"code,omitzero"`
	Signal int `json:"signal,omitzero"`
}

// A shell reports these statuses for a program that did not exit by itself.
const (
	statusNotRunnable = 126
	statusNotFound    = 127
	statusSignalBase  = 128 // The number of the signal is added to this.
)

// Status is the exit as one number, as a shell gives it in $?.
func (e Exit) Status() int {
	if e.Signal != 0 {
		return statusSignalBase + e.Signal
	}
	return e.Code
}

// Worse returns the exit with the higher status, which stands for both when two tasks are reported as one.
func (e Exit) Worse(other Exit) Exit {
	if other.Status() > e.Status() {
		return other
	}
	return e
}

// Unplanned reports whether the program is unlikely to have chosen this exit, and so has printed no explanation.
func (e Exit) Unplanned() bool { return e.Signal != 0 || shellMeaning(e.Code) != "" }

// LacksProgram reports whether this is the exit of a shell that could not find or run a program.
func (e Exit) LacksProgram() bool { return e.Code == statusNotFound || e.Code == statusNotRunnable }

// Sentence says how the program of a job or of one of its steps ended. It is for an end that has no Cause.
func (e Exit) Sentence(j *Job, step *StepID) string {
	if e.Signal != 0 {
		return asSentence(subject(j, step) + " was killed by " + describeSignal(e.Signal))
	}
	text := subject(j, step) + " exited with status " + strconv.Itoa(e.Code)
	if meaning := shellMeaning(e.Code); meaning != "" {
		text += ", which a shell gives when a program " + meaning
	}
	return asSentence(text)
}

// shellMeaning completes "a shell gives this status when a program". It is empty for an ordinary status.
func shellMeaning(status int) string {
	signal := status - statusSignalBase
	switch {
	case status == statusNotFound:
		return "is not found; check its name and PATH"
	case status == statusNotRunnable:
		return "cannot be run; check its permissions"
	case status > statusSignalBase && unix.SignalName(syscall.Signal(signal)) != "":
		return "is killed by " + describeSignal(signal)
	}
	return ""
}

// describeSignal writes a signal as "signal 9 (SIGKILL, killed)".
func describeSignal(number int) string {
	signal := syscall.Signal(number)
	if name := unix.SignalName(signal); name != "" {
		return fmt.Sprintf("signal %d (%s, %s)", number, name, signal)
	}
	return fmt.Sprintf("signal %d", number)
}
