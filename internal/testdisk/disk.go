// Package testdisk gives a test a file system that can lose power.
//
// A cut keeps what was synced and a random part of the rest, which is all that POSIX promises: each sector of a
// file is as it was at some moment since the file's last sync, and each directory has lost some of its latest
// changes, unless the directory itself was synced.
//
// The file system is served over FUSE by a second run of the test binary, because a Go program that maps a file
// of its own server can deadlock. So a package that uses it calls [Serve] first in its TestMain.
package testdisk

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"skerry/internal/testneed"
)

// Disk is one mounted file system.
type Disk struct {
	t       testing.TB
	mount   string
	boots   int
	orders  io.Writer
	replies *bufio.Reader
}

// Mount makes an empty disk that lasts until the test ends. The seed decides what its cuts keep.
func Mount(t testing.TB, seed uint64) *Disk {
	t.Helper()
	testneed.Root(t)
	d := &Disk{t: t, mount: t.TempDir()}
	server := exec.Command(os.Args[0], d.mount, strconv.FormatUint(seed, 10))
	server.Env = append(os.Environ(), serverVariable+"=1")
	server.Stderr = os.Stderr
	orders, err := server.StdinPipe()
	d.check(err)
	replies, err := server.StdoutPipe()
	d.check(err)
	d.check(server.Start())
	t.Cleanup(func() {
		_ = syscall.Unmount(d.mount, syscall.MNT_DETACH) // It may never have been mounted.
		_ = orders.Close()
		_ = server.Wait()
	})
	d.orders = orders
	d.replies = bufio.NewReader(replies)
	if _, err := d.replies.ReadString('\n'); err != nil {
		testneed.Lacks(t, "the right to mount a FUSE file system")
	}
	return d
}

// PowerOn returns a directory with what has survived. Each sync then takes up to latency.
// The directory has a new name each time, so that nothing comes from the kernel's caches.
func (d *Disk) PowerOn(latency time.Duration) string {
	d.t.Helper()
	d.boots++
	d.order(powerOn, latency)
	return filepath.Join(d.mount, strconv.Itoa(d.boots))
}

// Cut takes the power away. From then on every change and every sync fails, those under way included.
func (d *Disk) Cut() {
	d.t.Helper()
	d.order(powerOff, 0)
}

func (d *Disk) order(verb string, latency time.Duration) {
	d.t.Helper()
	_, err := fmt.Fprintln(d.orders, verb, d.boots, int64(latency))
	d.check(err)
	_, err = d.replies.ReadString('\n')
	d.check(err)
}

func (d *Disk) check(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatalf("the test's disk: %v", err)
	}
}
