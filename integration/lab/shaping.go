package lab

// This file makes a host's link slow, late or lossy.

import (
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/testneed"
)

// tunDevice is the file through which a process makes a tap, which is a network interface whose frames it handles.
const tunDevice = "/dev/net/tun"

// LimitRate slows the host's link to so many Mbit/s in each direction. What waits for longer than 100 ms is dropped,
// which is about the queue of a real network card at 100 Mbit/s. A later call replaces the limit.
func (h *Host) LimitRate(megabits int) {
	h.t.Helper()
	testneed.Programs(h.t, "tc")
	const limit = "tc qdisc replace dev %s root tbf rate %dmbit burst 64k latency 100ms"
	h.Must(fmt.Sprintf(limit, "eth0", megabits))
	h.network.switchHost.In(h.t).Must(fmt.Sprintf(limit, h.switchPort, megabits))
}

// SentBytes returns how many bytes the host has put on its link.
func (h *Host) SentBytes() int64 {
	h.t.Helper()
	var sent int64
	_, err := fmt.Sscan(h.Must("cat /sys/class/net/eth0/statistics/tx_bytes"), &sent)
	requireNoError(h.t, err)
	return sent
}

// DelayAndDrop makes the host's link delay each frame and drop this fraction of them at random, in each direction,
// until the test ends. So a frame between two such hosts is delayed twice. It may be called once for a host.
//
// Not every kernel has netem, so the frames pass through this process, between two taps in the switch's namespace:
//
//	eth0 -- old port -- a bridge of its own -- host-side tap ~ this process ~ switch-side tap, the new port -- br0
func (h *Host) DelayAndDrop(delay time.Duration, loss float64) {
	h.t.Helper()
	if _, err := os.Stat(tunDevice); err != nil {
		testneed.Lacks(h.t, tunDevice)
	}
	switchHost := h.network.switchHost.In(h.t)
	hostSide := switchHost.openTap(h.switchPort + "host")
	switchSide := switchHost.openTap(h.switchPort + "switch")
	var relays sync.WaitGroup
	relays.Go(func() { relayFrames(hostSide, switchSide, delay, loss) })
	relays.Go(func() { relayFrames(switchSide, hostSide, delay, loss) })
	h.t.Cleanup(func() {
		// Closing a tap ends the relay that reads from it. The test is over, so the errors do not matter.
		_ = hostSide.Close()
		_ = switchSide.Close()
		relays.Wait()
	})
	switchHost.Must(fmt.Sprintf(`ip link add name %[1]sbridge up type bridge
		ip link set dev %[1]shost master %[1]sbridge up
		ip link set dev %[1]sswitch master br0 up
		ip link set dev %[1]s master %[1]sbridge`, h.switchPort))
	h.network.Host(h.Name).switchPort += "switch"
}

// openTap makes a tap in the host's network. It lasts until the file is closed.
func (h *Host) openTap(name string) *os.File {
	h.t.Helper()
	var tap *os.File
	err := h.inNetwork(func() (err error) {
		tap, err = createTap(name)
		return err
	})
	requireNoError(h.t, err)
	return tap
}

// enterNetwork moves the calling thread to the network namespace of a process.
func enterNetwork(pid int) error {
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
	if err != nil {
		return err
	}
	defer namespace.Close()
	return unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
}

func createTap(name string) (*os.File, error) {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
	fd, err := unix.Open(tunDevice, unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		_ = unix.Close(fd) // The first error is the one that matters.
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// relayFrames copies frames from one tap to the other, late and with losses, until the first is closed.
func relayFrames(from, to *os.File, delay time.Duration, loss float64) {
	const (
		maxFrameBytes = 1 << 16
		// maxFramesInFlight is more than a link of 1 Gbit/s holds in 100 ms.
		maxFramesInFlight = 10_000
	)
	type frame struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan frame, maxFramesInFlight)
	var writer sync.WaitGroup
	writer.Go(func() {
		for f := range inFlight {
			time.Sleep(time.Until(f.due))
			_, _ = to.Write(f.data) // A frame that cannot be written is one more that is lost.
		}
	})
	defer writer.Wait()
	defer close(inFlight)

	buffer := make([]byte, maxFrameBytes)
	for {
		size, err := from.Read(buffer)
		if err != nil {
			return
		}
		if rand.Float64() >= loss {
			inFlight <- frame{append([]byte(nil), buffer[:size]...), time.Now().Add(delay)}
		}
	}
}
