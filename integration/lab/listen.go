package lab

import (
	"net"
	"net/http"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Listen opens a TCP port on the host for a server in the test's own process. It is closed when the test ends.
func (h *Host) Listen(address string) (listener net.Listener) {
	h.t.Helper()
	err := h.inNetwork(func() (err error) {
		listener, err = net.Listen("tcp", address)
		return err
	})
	requireNoError(h.t, err)
	h.t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// HTTP returns a client whose connections start on the host. It takes only addresses, and no names.
func (h *Host) HTTP() *http.Client {
	dial := func(network, address string) (conn net.Conn, err error) {
		err = h.inNetwork(func() (err error) {
			conn, err = net.Dial(network, address)
			return err
		})
		return conn, err
	}
	return &http.Client{Transport: &http.Transport{Dial: dial, DisableKeepAlives: true}, Timeout: Timeout}
}

// inNetwork calls open on a thread that is in the host's network namespace, and then takes the thread back. It may be
// the main thread, and if that stayed, the test would count as one of the host's processes and be killed with them.
func (h *Host) inNetwork(open func() error) error {
	runtime.LockOSThread()
	own, err := os.Open("/proc/thread-self/ns/net")
	requireNoError(h.t, err)
	defer own.Close()
	requireNoError(h.t, enterNetwork(h.ownerPID()))
	err = open()
	requireNoError(h.t, unix.Setns(int(own.Fd()), unix.CLONE_NEWNET))
	runtime.UnlockOSThread()
	return err
}
