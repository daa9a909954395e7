package socket

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

// listener is a listening socket, with the file by which commands find it.
type listener struct {
	*net.UnixListener
	file fs.FileInfo
}

// listen makes a socket at path that every user may connect to. It replaces that of a dead daemon.
func listen(path string) (*listener, error) {
	if conn, err := net.Dial("unix", path); err == nil {
		_ = conn.Close()
		return nil, fmt.Errorf("another skerry daemon is serving %s; stop it, or set SKERRY_SOCKET for this one", path)
	}
	// The socket is made under another name, so that no command finds it before its mode lets them connect.
	tempPath := path + "~"
	socket, err := bind(tempPath)
	if err != nil {
		const remedy = "run as root, or set SKERRY_SOCKET to a short path of your own"
		return nil, fmt.Errorf("opening the socket %s: %w; %s", path, err, remedy)
	}
	// The file stays when the daemon exits, so that commands wait for a daemon that is only restarting.
	socket.SetUnlinkOnClose(false)
	file, err := publish(tempPath, path)
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return &listener{UnixListener: socket, file: file}, nil
}

func bind(path string) (*net.UnixListener, error) {
	if err := makePublicDir(filepath.Dir(path)); err != nil {
		return nil, err
	}
	if err := os.RemoveAll(path); err != nil {
		return nil, err
	}
	return net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path})
}

// publish opens a socket's file to all users, and moves it to its final path in one step.
func publish(tempPath, path string) (fs.FileInfo, error) {
	file, err := os.Stat(tempPath)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(tempPath, 0o666); err != nil {
		return nil, err
	}
	return file, os.Rename(tempPath, path)
}

// makePublicDir makes a directory that every user can enter, whatever the umask. It leaves an existing one alone.
func makePublicDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.Chmod(dir, 0o755)
}

// isAt reports whether a command that connects to path still reaches this listener.
func (l *listener) isAt(path string) bool {
	file, err := os.Stat(path)
	return err == nil && os.SameFile(file, l.file)
}
