package cgroup

import (
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// On v2 only a BPF program can deny a device. The libraries that write one
// would add a tenth to the start of every command, for these few instructions.

// instruction is struct bpf_insn, as laid out on a little-endian processor.
type instruction struct {
	code      uint8
	registers uint8 // The destination, and in the high half the source.
	offset    int16
	value     int32
}

// denying returns a program that allows every device but these.
func denying(devices []Device) []instruction {
	const (
		load, mask, set = unix.BPF_LDX | unix.BPF_MEM | unix.BPF_W, unix.BPF_ALU64 | unix.BPF_AND, unix.BPF_ALU64 | unix.BPF_MOV
		skipUnless      = unix.BPF_JMP | unix.BPF_JNE
		exit            = unix.BPF_JMP | unix.BPF_EXIT
		// The registers. The kernel passes a struct bpf_cgroup_dev_ctx.
		allowed, request, kind, major, minor = 0, 1, 2, 3, 4
	)
	program := []instruction{
		{load, kind | request<<4, 0, 0}, {mask, kind, 0, 0xffff},
		{load, major | request<<4, 4, 0}, {load, minor | request<<4, 8, 0},
		{set, allowed, 0, 1},
	}
	for _, d := range devices {
		program = append(program, []instruction{
			{skipUnless, kind, 3, unix.BPF_DEVCG_DEV_CHAR},
			{skipUnless, major, 2, int32(d.Major)},
			{skipUnless, minor, 1, int32(d.Minor)},
			{set, allowed, 0, 0},
		}...)
	}
	return append(program, instruction{code: exit})
}

// denyUnified adds a filter to those of the cgroup's ancestors. It lasts as long as the cgroup.
func denyUnified(dir string, devices []Device) error {
	program, licence := denying(devices), new(byte)
	var pins runtime.Pinner
	defer pins.Unpin()
	pins.Pin(&program[0])
	pins.Pin(licence)
	loaded, err := bpf(unix.BPF_PROG_LOAD, &struct {
		kind, length     uint32
		program, licence uintptr
	}{unix.BPF_PROG_TYPE_CGROUP_DEVICE, uint32(len(program)), uintptr(unsafe.Pointer(&program[0])), uintptr(unsafe.Pointer(licence))})
	if err != nil {
		return os.NewSyscallError("loading a device filter", err)
	}
	defer unix.Close(loaded) //nolint:errcheck // Nothing was written.
	group, err := open(dir, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer group.Close()
	_, err = bpf(unix.BPF_PROG_ATTACH, &struct{ group, program, kind, flags uint32 }{
		uint32(group.Fd()), uint32(loaded), unix.BPF_CGROUP_DEVICE, unix.BPF_F_ALLOW_MULTI,
	})
	return os.NewSyscallError("attaching a device filter", err)
}

// bpf takes the start of a union bpf_attr. The verifier gives up with EAGAIN when a signal comes, as Go's often do.
func bpf[T any](command uintptr, attributes *T) (int, error) {
	for {
		fd, _, errno := unix.Syscall(unix.SYS_BPF, command, uintptr(unsafe.Pointer(attributes)), unsafe.Sizeof(*attributes))
		if errno == 0 {
			return int(fd), nil
		} else if errno != unix.EAGAIN {
			return 0, errno
		}
	}
}
