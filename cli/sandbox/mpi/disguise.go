package mpi

// This file makes the loopback interface look like any other to one program.
//
// Open MPI 5's prted asks for each interface's flags with the ioctl SIOCGIFFLAGS, drops those that are loopback, and
// exits if none is left. No setting changes that, and a user without privileges cannot add an interface. But anyone
// may have the kernel pass a child's system call to its parent, as seccomp_unotify(2) describes.

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

const loopbackName = "lo"

// notification is the kernel's struct seccomp_notif.
type notification struct {
	id        uint64
	pid       uint32
	_         uint32    // These are flags.
	_         [2]uint64 // These are the call's number, its architecture and the instruction pointer.
	arguments [6]uint64
}

// response is the kernel's struct seccomp_notif_resp. With only an id, the call succeeds without being made.
type response struct {
	id    uint64
	_     int64 // This is the call's result.
	_     int32 // This is its error.
	flags uint32
}

// DisguiseLoopback has every program that the calling goroutine starts from now on see loopback as an interface that
// is up and nothing more. Those programs cannot gain privileges, and the disguise lasts as long as this process.
func DisguiseLoopback() error {
	runtime.LockOSThread() // The filter is this thread's alone, and Go starts no other thread from a locked one.
	listener, err := installFilter()
	if err != nil {
		return fmt.Errorf("this machine has only loopback, which Open MPI 5's mpirun does not use between nodes, "+
			"and seccomp cannot hide that (%w); start the program with srun", err)
	}
	go answerCalls(listener) // It ends with the process.
	return nil
}

// installFilter returns the descriptor on which the calls arrive.
func installFilter() (listener uintptr, err error) {
	const (
		load           = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		jumpIfEqual    = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		finish         = unix.BPF_RET | unix.BPF_K
		numberOffset   = 0  // This is where struct seccomp_data has the call's number,
		argumentOffset = 24 // and this the low half of its second argument, on a little-endian machine.
	)
	instructions := []unix.SockFilter{
		{Code: load, K: numberOffset},
		{Code: jumpIfEqual, K: unix.SYS_IOCTL, Jf: 3},
		{Code: load, K: argumentOffset},
		{Code: jumpIfEqual, K: unix.SIOCGIFFLAGS, Jf: 1},
		{Code: finish, K: unix.SECCOMP_RET_USER_NOTIF},
		{Code: finish, K: unix.SECCOMP_RET_ALLOW},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	program := unix.SockFprog{Len: uint16(len(instructions)), Filter: &instructions[0]}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return listener, nil
}

// answerCalls closes the listener if that fails, so that callers get an error and do not wait for ever.
func answerCalls(listener uintptr) {
	defer func() { _ = unix.Close(int(listener)) }()
	for {
		var call notification
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV,
			uintptr(unsafe.Pointer(&call)))
		if errno == unix.EINTR || errno == unix.ENOENT { // The latter means that the caller was interrupted.
			continue
		}
		if errno != 0 {
			return
		}
		answer := response{id: call.id}
		if err := fillInFlags(&call); err != nil {
			answer.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE // The kernel then gives the true answer.
		}
		// This fails only if the caller no longer waits.
		_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND,
			uintptr(unsafe.Pointer(&answer)))
	}
}

// fillInFlags writes the disguise into the caller's struct ifreq, which is an interface's name and then its flags.
func fillInFlags(call *notification) error {
	memory, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", call.pid), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer memory.Close()
	request := int64(call.arguments[2])
	var name [unix.IFNAMSIZ]byte
	if _, err := memory.ReadAt(name[:], request); err != nil {
		return err
	}
	if unix.ByteSliceToString(name[:]) != loopbackName {
		return errors.New("the call is about another interface")
	}
	flags := binary.NativeEndian.AppendUint16(nil, unix.IFF_UP|unix.IFF_RUNNING)
	_, err = memory.WriteAt(flags, request+unix.IFNAMSIZ)
	return err
}
