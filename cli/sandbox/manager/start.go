package manager

// This file is the start of the manager's process, from both sides.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"skerry/cli/sandbox/home"
	"skerry/cli/sandbox/stage"
)

// The manager inherits these descriptors.
const (
	lockFD = 3
	// outcomeFD is a pipe, on which the manager writes either readyMessage or why the sandbox did not start.
	outcomeFD = 4
)

const readyMessage = "ready"

// Start starts the manager of a new sandbox, and returns when every node takes jobs. It closes the sandbox's lock,
// which passes to the manager. The end of ctx calls the start off. After an error, the caller must call [Stop].
func Start(ctx context.Context, h home.Home, lock *os.File, attributes syscall.SysProcAttr) error {
	defer lock.Close()
	log, err := os.OpenFile(h.ManagerLog(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	outcomeReader, outcomeWriter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer outcomeReader.Close()

	cmd := stage.Command(stage.Manager)
	cmd.Path = h.Binary()
	cmd.Args[0] = h.Binary()
	cmd.Dir = string(h)
	cmd.Stderr = log
	cmd.ExtraFiles = []*os.File{lock, outcomeWriter}
	attributes.Setsid = true // What kills the caller's process group must leave the manager to clean up.
	cmd.SysProcAttr = &attributes
	errStart := cmd.Start()
	if err := errors.Join(errStart, outcomeWriter.Close()); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // This only reaps it, if this process lives that long.

	keepRunning := context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) }) // It may have exited.
	outcome, err := io.ReadAll(outcomeReader)
	wasCalledOff := !keepRunning()
	switch {
	case wasCalledOff:
		return fmt.Errorf("the sandbox was not started: %w", context.Cause(ctx))
	case err != nil:
		return err
	case len(outcome) == 0:
		return fmt.Errorf("the sandbox's manager stopped: %s", lastLine(h.ManagerLog()))
	case string(outcome) != readyMessage:
		return errors.New(string(outcome))
	}
	return nil
}

// closeInherited closes what the user's shell left open, such as a pipe whose reader waits for its end, and keeps the
// manager's own descriptors from its children. Whatever Go has opened is already marked to be closed on exec.
func closeInherited() {
	unix.CloseOnExec(lockFD)
	unix.CloseOnExec(outcomeFD)
	entries, _ := os.ReadDir("/proc/self/fd") // Nothing here works without /proc.
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if fd > outcomeFD && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd) // Nothing was written.
		}
	}
}

// reportOutcome fails if the command that started the manager is gone, so that nobody knows of the sandbox.
func reportOutcome(failure error) error {
	pipe := os.NewFile(outcomeFD, "outcome")
	defer pipe.Close()
	message := readyMessage
	if failure != nil {
		message = failure.Error()
	}
	_, err := pipe.WriteString(message)
	return err
}
