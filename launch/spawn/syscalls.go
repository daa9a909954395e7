package spawn

// This file has the list in which the parent writes down a child's system calls. child.go says which calls those are.

import (
	"runtime"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// childCall is one system call for the child to make. The assembly reads and writes these fields, by the offsets that
// the compiler puts in go_asm.h.
type childCall struct {
	number  uintptr
	args    [4]uintptr
	mayFail uintptr // Unless this is zero, the child goes on after an error.
	result  uintptr // The child stores the call's raw result here. It stays zero if the call never returns.
}

// errnoOf returns the error in the raw result of a system call, or 0 if it succeeded.
func errnoOf(result uintptr) syscall.Errno {
	const maxErrno = 4095 // The kernel returns an error as a number from -4095 to -1.
	if negated := -result; negated <= maxErrno {
		return syscall.Errno(negated)
	}
	return 0
}

// syscallList is the calls that one child makes, in order.
type syscallList struct {
	calls []childCall
	// stages has the stage of each call, for an error message. It is empty for a call that may fail.
	stages []Stage
	// firstExec is the index of the first execve.
	firstExec int
	// pins keeps alive and in place the memory that the calls point to, since they have only its address.
	pins runtime.Pinner
}

// usualCalls is enough for most children, half of whose calls reset their signals.
const usualCalls = 128

// add appends a call that must succeed.
func (l *syscallList) add(stage Stage, number uintptr, args ...uintptr) {
	if l.calls == nil {
		l.calls = make([]childCall, 0, usualCalls)
		l.stages = make([]Stage, 0, usualCalls)
	}
	call := childCall{number: number}
	copy(call.args[:], args)
	l.calls = append(l.calls, call)
	l.stages = append(l.stages, stage)
}

// addOptional appends a call after which the child goes on, whatever the result.
func (l *syscallList) addOptional(number uintptr, args ...uintptr) {
	l.add("", number, args...)
	l.calls[len(l.calls)-1].mayFail = 1
}

// pin returns the address of a value, which stays valid until l.pins is released.
func pin[T any](l *syscallList, value *T) uintptr {
	l.pins.Pin(value)
	return uintptr(unsafe.Pointer(value))
}

// cString returns the address of a copy of the text, with a NUL at its end.
func (l *syscallList) cString(text string) uintptr {
	data := append([]byte(text), 0)
	return pin(l, &data[0])
}

// cStrings copies the texts into one buffer, and returns their addresses followed by a zero, as execve takes them.
func (l *syscallList) cStrings(texts []string) []uintptr {
	next := l.cString(strings.Join(texts, "\x00"))
	addresses := make([]uintptr, len(texts)+1)
	for i, text := range texts {
		addresses[i] = next
		next += uintptr(len(text)) + 1
	}
	return addresses
}

// workingDir returns AT_FDCWD, which as a negative constant cannot be written as an argument.
func workingDir() uintptr {
	fd := unix.AT_FDCWD
	return uintptr(fd)
}
