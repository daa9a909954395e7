package shell

// This file has both ends of the host's socket. That is in the job's scratch directory, which only its user can enter.

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

const (
	socketName = ".skerry-shell"
	// socketCheckInterval is how soon the socket is made again, after a user has emptied the scratch directory.
	socketCheckInterval = 2 * time.Second
	// connectInterval is the pause between attempts to reach a host that does not listen yet.
	connectInterval = 20 * time.Millisecond
)

// withAddress calls use with the socket's address. That leads through the open directory, whose own path may be too
// long for an address.
func withAddress(scratch string, use func(*net.UnixAddr) error) error {
	dir, err := os.OpenFile(scratch, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(&net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketName)})
}

// listen calls serve, on a goroutine of its own, for each connection of this user's, until the process exits.
func listen(scratch string, serve func(net.Conn)) error {
	listener, err := openListener(scratch, serve)
	if err != nil {
		return err
	}
	go func() {
		for range time.Tick(socketCheckInterval) {
			if _, err := os.Lstat(filepath.Join(scratch, socketName)); !errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if replacement, err := openListener(scratch, serve); err == nil {
				_ = listener.Close() // Nothing can reach it any more.
				listener = replacement
			}
		}
	}()
	return nil
}

func openListener(scratch string, serve func(net.Conn)) (listener *net.UnixListener, err error) {
	err = withAddress(scratch, func(address *net.UnixAddr) error {
		listener, err = net.ListenUnix("unix", address)
		if err != nil {
			return err
		}
		listener.SetUnlinkOnClose(false)
		return os.Chmod(address.Name, 0o600)
	})
	if err == nil {
		go accept(listener, serve)
	}
	return listener, err
}

func accept(listener *net.UnixListener, serve func(net.Conn)) {
	for {
		conn, err := listener.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(connectInterval)
		case isOwnUser(conn):
			go serve(conn)
		default:
			_ = conn.Close() // Nothing was written to it.
		}
	}
}

// isOwnUser holds even if the user has opened the directory to others, and against root.
func isOwnUser(conn *net.UnixConn) bool {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	var peer *unix.Ucred
	errControl := raw.Control(func(fd uintptr) {
		peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	return errControl == nil && err == nil && int(peer.Uid) == os.Getuid()
}

// Relay joins two streams to the socket of the job's shell, until either side ends. It waits for the host to listen,
// since the job's script may start after this step. If the host has exited, the job's end will end that wait.
func Relay(scratch string, input io.Reader, output io.Writer) error {
	conn, err := dial(scratch)
	for errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ECONNREFUSED) {
		if _, err := os.Stat(scratch); err != nil {
			return fmt.Errorf("the shell's socket was in $SLURM_TMPDIR, which is gone: %w", err)
		}
		time.Sleep(connectInterval)
		conn, err = dial(scratch)
	}
	if err != nil {
		return fmt.Errorf("reaching the shell: %w", err)
	}
	if !isOwnUser(conn) {
		return errors.New("the shell's socket belongs to another user")
	}
	go func() { // It ends with the process, if the host hangs up first.
		_, _ = io.Copy(conn, input) // The other direction tells how the connection ended.
		_ = conn.CloseWrite()
	}()
	_, _ = io.Copy(output, conn) // `skerry attach` can tell whether all has arrived.
	return nil
}

func dial(scratch string) (conn *net.UnixConn, err error) {
	err = withAddress(scratch, func(address *net.UnixAddr) error {
		conn, err = net.DialUnix("unix", nil, address)
		return err
	})
	return conn, err
}
