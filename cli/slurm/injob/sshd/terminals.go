package sshd

// The server gives each new terminal to the group tty, with mode 0620, and drops the connection if it cannot. Usually
// the kernel has done both already. Where /dev/pts was mounted without that group, as in some containers, only root
// could. The server does go on if the file system is read-only, so on such a node a filter of system calls has those
// two calls fail in that way. The terminal then stays private to its user.
//
// The login inherits the filter, and so cannot gain privileges through a program such as sudo.

import (
	"os"
	"os/user"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"unsafe"

	"github.com/creack/pty"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// prepareTerminals reports whether a server that this thread starts can give out terminals.
func prepareTerminals() bool {
	group, err := user.LookupGroup("tty")
	if err != nil { // The server then wants the user's own group.
		return true
	}
	tty, err := strconv.Atoi(group.Gid)
	if err != nil {
		return false
	}
	own, _ := os.Getgroups() // Without them, the filter is only put in needlessly.
	if os.Getuid() == 0 || slices.Contains(own, tty) {
		return true
	}
	given, err := groupOfNewTerminal()
	if err != nil {
		return false
	}
	return given == uint32(tty) || installFilter(uint32(tty))
}

func groupOfNewTerminal() (uint32, error) {
	master, slave, err := pty.Open()
	if err != nil {
		return 0, err
	}
	defer master.Close()
	defer slave.Close()
	info, err := slave.Stat()
	if err != nil {
		return 0, err
	}
	return info.Sys().(*syscall.Stat_t).Gid, nil
}

// callArgument names one argument of one system call.
type callArgument struct {
	call  uint32
	index uint32
}

// terminalCalls returns where the C library's chown has its group, and its chmod has its mode, on this architecture.
// The numbers are written out because each constant exists on only one.
func terminalCalls() (architecture uint32, group, mode callArgument, known bool) {
	switch runtime.GOARCH {
	case "amd64": // These are chown and chmod.
		return unix.AUDIT_ARCH_X86_64, callArgument{call: 92, index: 2}, callArgument{call: 90, index: 1}, true
	case "arm64": // These are fchownat and fchmodat.
		return unix.AUDIT_ARCH_AARCH64, callArgument{call: 54, index: 3}, callArgument{call: 53, index: 2}, true
	}
	return 0, callArgument{}, callArgument{}, false
}

// installFilter reports whether the calling thread now has the filter.
func installFilter(tty uint32) bool {
	const terminalMode = 0o620
	architecture, group, mode, known := terminalCalls()
	if !known {
		return false
	}
	raw, err := bpf.Assemble(slices.Concat(
		failAsReadOnly(architecture, group, tty),
		failAsReadOnly(architecture, mode, terminalMode),
		[]bpf.Instruction{bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}},
	))
	if err != nil || unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != nil {
		return false
	}
	filter := make([]unix.SockFilter, len(raw))
	for i, instruction := range raw {
		filter[i] = unix.SockFilter{Code: instruction.Op, Jt: instruction.Jt, Jf: instruction.Jf, K: instruction.K}
	}
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(program)))
	return errno == 0
}

// failAsReadOnly is the part of a filter that fails a call whose argument has the value, and passes over any other.
func failAsReadOnly(architecture uint32, argument callArgument, value uint32) []bpf.Instruction {
	// These are offsets in struct seccomp_data. Both architectures have an argument's low word first.
	const (
		callOffset         = 0
		architectureOffset = 4
		argumentsOffset    = 16
		argumentSize       = 8
	)
	return []bpf.Instruction{
		bpf.LoadAbsolute{Off: architectureOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: architecture, SkipTrue: 5},
		bpf.LoadAbsolute{Off: callOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: argument.call, SkipTrue: 3},
		bpf.LoadAbsolute{Off: argumentsOffset + argument.index*argumentSize, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: value, SkipTrue: 1},
		bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EROFS)},
	}
}
