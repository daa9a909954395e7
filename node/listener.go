package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"skerry/internal/wake"
	"skerry/launch/contract"
)

const checkSocketEvery = time.Second

// listener is the daemon's socket, with the file by which commands find it.
type listener struct {
	*net.UnixListener
	file fs.FileInfo
}

func listen(path string) (*listener, error) {
	if conn, err := net.Dial("unix", path); err == nil {
		_ = conn.Close()
		return nil, fmt.Errorf("another skerry daemon is serving %s; stop it, or set SKERRY_SOCKET for this one", path)
	}
	// The socket takes its name only once anyone may connect, and it replaces a dead daemon's in one step.
	fresh := path + "~"
	err := errors.Join(makeOpenDirectory(filepath.Dir(path)), os.RemoveAll(fresh))
	var socket *net.UnixListener
	if err == nil {
		socket, err = net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: fresh})
	}
	if err != nil {
		const remedy = "run as root, or set SKERRY_SOCKET to a short path of your own"
		return nil, fmt.Errorf("opening the socket %s: %w; %s", path, err, remedy)
	}
	// It is left behind at exit, so that commands wait for a daemon that is only restarting.
	socket.SetUnlinkOnClose(false)
	file, err := os.Stat(fresh)
	if err := errors.Join(err, os.Chmod(fresh, 0o666), os.Rename(fresh, path)); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return &listener{socket, file}, nil
}

// makeOpenDirectory makes a directory that every user can enter, whatever the umask. It leaves an existing one alone.
func makeOpenDirectory(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.Chmod(dir, 0o755)
}

// serveSocket answers commands until ctx ends, and makes the socket anew whenever its file is gone.
func (d *daemon) serveSocket(ctx context.Context, current *listener) {
	var work sync.WaitGroup
	defer work.Wait()
	defer func() { _ = current.Close() }()
	users := newAllowances()
	accept := func(l *listener) {
		for {
			conn, err := l.AcceptUnix()
			switch {
			case err == nil:
				work.Go(func() { d.serveConnection(ctx, conn, users) })
			case errors.Is(err, net.ErrClosed):
				return
			default:
				wake.After(ctx, 50*time.Millisecond) // It is out of descriptors.
			}
		}
	}
	first := current
	work.Go(func() { accept(first) })
	for wake.After(ctx, checkSocketEvery) {
		if next := d.replaceSocket(current); next != nil {
			_ = current.Close() // Whoever was still in its backlog calls again.
			current = next
			work.Go(func() { accept(next) })
		}
	}
}

// replaceSocket returns nil if the current one is still in place, or no other can be made.
func (d *daemon) replaceSocket(current *listener) *listener {
	if file, err := os.Stat(d.Socket); err == nil && os.SameFile(file, current.file) {
		d.socketTrouble.Store(nil)
		return nil
	}
	next, err := listen(d.Socket)
	if err == nil {
		d.Log.Warn("the socket was gone, and has been made anew", "socket", d.Socket)
		d.socketTrouble.Store(nil)
		return next
	}
	trouble := &contract.Problem{
		What:   "its daemon has lost its socket, so commands there cannot reach it: " + err.Error(),
		Remedy: "make way for the socket on that node, and it returns by itself",
		Unfit:  true,
	}
	if d.socketTrouble.Swap(trouble) == nil {
		d.Log.Error("the socket is gone, and cannot be made anew", "error", err)
	}
	return nil
}
