package mpi

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

func flagsOf(t *testing.T, name string) (uint16, error) {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Close(socket) }()
	request, err := unix.NewIfreq(name)
	if err != nil {
		t.Fatal(err)
	}
	err = unix.IoctlIfreq(socket, unix.SIOCGIFFLAGS, request)
	return request.Uint16(), err
}

// The filter goes with the test's own thread, which ends with it.
func TestOnlyLoopbackIsDisguised(t *testing.T) {
	if flags, err := flagsOf(t, loopbackName); flags&unix.IFF_LOOPBACK == 0 {
		t.Fatalf("at first the flags are %#x: %v", flags, err)
	}
	if err := DisguiseLoopback(); err != nil {
		t.Fatal(err)
	}
	if flags, err := flagsOf(t, loopbackName); err != nil || flags != unix.IFF_UP|unix.IFF_RUNNING {
		t.Errorf("the flags are %#x: %v", flags, err)
	}
	if _, err := flagsOf(t, "no-such-one"); !errors.Is(err, unix.ENODEV) {
		t.Errorf("asking about another interface gives %v", err)
	}
}
