// Package home is a sandbox's directory: its files, and how a command tells that it belongs to one.
//
//	DIR/bin/                    links to the binary, as skerry and under Slurm's names
//	DIR/logs                    a link to the logs, or the logs themselves once they have been kept
//	DIR/.skerry-sandbox-ID/     the private directory, which has all the rest
//
// These must always hold:
//
//   - The private directory has the sandbox's random id in its name. So the processes of a sandbox that was deleted
//     never touch the files of a new one in the same place.
//   - The binary is in the private directory. So a process knows its sandbox from its executable's path alone, even
//     while the files are being deleted, and a process with that executable is the sandbox's.
//   - The manager holds the lock for as long as it lives.
//   - Nothing is removed that the sandbox did not make.
package home

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/eintr"
)

const (
	clusterPrefix = "sandbox-"
	privatePrefix = ".skerry-" + clusterPrefix
)

// These are in the private directory. The daemons and the manager run in it, and listen on relative paths. Those fit
// a socket's address however long DIR is, and cannot bring back a directory that was deleted.
const (
	binaryName = "skerry"
	recordName = "sandbox.json"
	lockName   = "lock"
	logsName   = "logs"
	socketsDir = "sockets"
	// ControlSocket is the manager's.
	ControlSocket = "control.sock"
	// loginSocket is a link to the socket of the node that serves the commands outside jobs.
	loginSocket = "skerry.sock"
)

// NodeSocket is the path of a node's socket within the private directory.
func NodeSocket(node string) string { return filepath.Join(socketsDir, node) }

// Home is the absolute path of a sandbox's private directory, with no symbolic link in it.
type Home string

// Path names a file in the private directory.
func (h Home) Path(name string) string { return filepath.Join(string(h), name) }

// Dir is the directory that the user named.
func (h Home) Dir() string { return filepath.Dir(string(h)) }

// Bin is the directory of the commands.
func (h Home) Bin() string { return filepath.Join(h.Dir(), "bin") }

// Binary is the executable of all of the sandbox's own processes.
func (h Home) Binary() string { return h.Path(binaryName) }

// Cluster is the cluster's name. It is in the names of cgroups, so it differs from that of any other sandbox.
func (h Home) Cluster() string {
	return clusterPrefix + strings.TrimPrefix(filepath.Base(string(h)), privatePrefix)
}

// ConfigFile is the file that all nodes share.
func (h Home) ConfigFile() string { return h.Path("skerry.toml") }

// Scratch is where jobs get their $SLURM_TMPDIR.
func (h Home) Scratch() string { return h.Path("scratch") }

// StateDir is a node's data directory.
func (h Home) StateDir(node string) string { return h.Path(filepath.Join("nodes", node)) }

// Log is the log of a node's daemon.
func (h Home) Log(node string) string { return h.Path(filepath.Join(logsName, node+".log")) }

// ManagerLog has a name that no node's log can have.
func (h Home) ManagerLog() string { return h.Path(filepath.Join(logsName, "sandbox.manager.log")) }

// Record is what a sandbox was started with. It never changes.
type Record struct {
	Nodes []Node `json:"nodes"`
	// Isolated says that the manager is in namespaces in which it can give each node its own host name.
	Isolated bool `json:"isolated,omitzero"`
	// MadeDir says that the directory was made for the sandbox, and so goes with it.
	MadeDir bool `json:"made_dir,omitzero"`
	// Parent, if it is set, is the process whose end stops the sandbox.
	Parent *Process `json:"parent,omitzero"`

	StartDelay    time.Duration `json:"start_delay,omitzero"`
	AccountingLag time.Duration `json:"accounting_lag,omitzero"`
}

// Node is one of the sandbox's nodes, with the HOST:PORT that it listens on.
type Node struct {
	Name    string `json:"name"`
	Address string `json:"address"`
}

// Process has a process's start beside its pid, which tells it from a later one with that pid.
type Process struct {
	PID     int   `json:"pid"`
	Started int64 `json:"started"`
}

// NodeNames lists the nodes, with the one that the user's program runs on first.
func (r *Record) NodeNames() []string {
	var names []string
	for _, n := range r.Nodes {
		names = append(names, n.Name)
	}
	return names
}

// ReadRecord fails with fs.ErrNotExist once the sandbox's files are gone.
func (h Home) ReadRecord() (*Record, error) {
	text, err := os.ReadFile(h.Path(recordName))
	if err != nil {
		return nil, err
	}
	record := new(Record)
	if err := json.Unmarshal(text, record); err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); delete %s", h.Path(recordName), err, h.Dir())
	}
	return record, nil
}

// IsGone reports whether the sandbox's files have been deleted or moved.
func (h Home) IsGone() bool {
	_, err := os.Stat(h.Path(recordName))
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// IsLive reports whether the sandbox has a manager, or is being started.
func (h Home) IsLive() bool { return errors.Is(h.shareLock(unix.LOCK_NB), unix.EWOULDBLOCK) }

// shareLock takes the lock as a reader, and gives it up at once.
func (h Home) shareLock(flags int) error {
	lock, err := os.Open(h.Path(lockName))
	if err != nil {
		return err
	}
	defer lock.Close()
	return flock(lock, unix.LOCK_SH|flags)
}

func flock(file *os.File, how int) error {
	return eintr.Retry(func() error { return unix.Flock(int(file.Fd()), how) })
}

// ServeLoginsOn has a node serve the commands that run outside jobs.
func (h Home) ServeLoginsOn(node string) error {
	next := h.Path(loginSocket + "~")
	if err := os.Symlink(NodeSocket(node), next); err != nil {
		return err
	}
	return os.Rename(next, h.LoginSocket())
}

// LoginSocket is for the commands that run outside jobs.
func (h Home) LoginSocket() string { return h.Path(loginSocket) }

// ErrNoSandbox is wrapped by the error for a directory that has none.
var ErrNoSandbox = errors.New("there is no sandbox")

// Find returns the sandbox in a directory, which may have stopped.
func Find(dir string) (Home, error) {
	resolved, err := resolve(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%w in %s, which does not exist", ErrNoSandbox, dir)
	}
	if err != nil {
		return "", err
	}
	entries, err := os.ReadDir(resolved)
	if err != nil {
		return "", err
	}
	for _, entry := range entries {
		h := Home(filepath.Join(resolved, entry.Name()))
		if entry.IsDir() && isPrivate(entry.Name()) && !h.IsGone() {
			return h, nil
		}
	}
	return "", fmt.Errorf("%w in %s; `skerry sandbox start DIR` makes one", ErrNoSandbox, dir)
}

func isPrivate(dir string) bool { return strings.HasPrefix(filepath.Base(dir), privatePrefix) }

func resolve(dir string) (string, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// CheckOwner refuses everyone but the user who started the sandbox. Root is no exception, since it would act on files
// that the owner can write.
func (h Home) CheckOwner() error {
	var stat unix.Stat_t
	if err := unix.Stat(string(h), &stat); err != nil {
		return fmt.Errorf("the sandbox in %s: %w", h.Dir(), err)
	}
	if int(stat.Uid) != os.Geteuid() {
		return fmt.Errorf("the sandbox in %s belongs to the user with id %d, who alone may do that", h.Dir(), stat.Uid)
	}
	return nil
}
