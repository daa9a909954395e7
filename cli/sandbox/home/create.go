package home

// This file makes a sandbox's files, and removes them.

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"skerry/cli/slurm"
)

// idLength gives a billion ids.
const idLength = 6

// ownExecutable leads to this process's binary even if that has been replaced.
const ownExecutable = "/proc/self/exe"

// Create makes a sandbox's files in a directory that is missing or empty. It returns the lock, which is for the
// manager. It sets record.MadeDir if it has to make the directory.
func Create(dir string, record *Record) (h Home, lock *os.File, err error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		if err := makePublicDir(dir); err != nil {
			return "", nil, fmt.Errorf("%w; name a new or an empty directory that you may write to", err)
		}
		record.MadeDir = true
	}
	dir, err = resolve(dir)
	if err != nil {
		return "", nil, err
	}
	// Of two starts in one directory, the second waits here and then finds the files of the first.
	turn, err := os.Open(dir)
	if err != nil {
		return "", nil, err
	}
	defer turn.Close()
	_ = flock(turn, unix.LOCK_EX) // NFS cannot lock a directory. There the making of bin decides between the two.

	h = Home(filepath.Join(dir, privatePrefix+strings.ToLower(rand.Text()[:idLength])))
	err = checkUsable(dir)
	if err == nil {
		lock, err = h.fill(record)
	}
	if err != nil {
		return "", nil, errors.Join(err, h.Remove(record, false))
	}
	return h, lock, nil
}

func checkUsable(dir string) error {
	if strings.Contains(dir, ":") {
		return fmt.Errorf("%s has a colon in its path, so it cannot go on PATH; name another directory", dir)
	}
	if !AllowsPrograms(dir) {
		return fmt.Errorf("%s is on a file system that is mounted noexec; name another directory", dir)
	}
	if other, err := Find(dir); err == nil && other.IsLive() {
		return fmt.Errorf("a sandbox already runs in %s; stop it with `skerry sandbox stop`, or name another directory",
			dir)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		// A private directory without a record is what the processes of a deleted sandbox are about to remove.
		if !isPrivate(entry.Name()) {
			return fmt.Errorf("%s already has other files, such as %q; name a new or an empty directory",
				dir, entry.Name())
		}
	}
	return nil
}

// AllowsPrograms reports whether a sandbox's binary could run from a directory.
func AllowsPrograms(dir string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(dir, &stat) != nil || stat.Flags&unix.ST_NOEXEC == 0
}

// makePublicDir disregards the umask, since jobs may run as other users in a sandbox of root's.
func makePublicDir(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.Chmod(dir, 0o755)
}

// makePrivateDir keeps other users from the sockets, unless the sandbox is root's and so can run their jobs. The
// daemons cannot always do that themselves, since in a user namespace every other user has the id of `nobody`.
func (h Home) makePrivateDir() error {
	if os.Geteuid() == 0 {
		return makePublicDir(string(h))
	}
	return os.Mkdir(string(h), 0o700)
}

// WritePublic writes a file that every user may read, whatever the umask.
func WritePublic(path string, text []byte) error {
	if err := os.WriteFile(path, text, 0o644); err != nil {
		return err
	}
	return os.Chmod(path, 0o644)
}

// fill takes the lock before it writes the record, so that a sandbox that is starting never looks stopped.
func (h Home) fill(record *Record) (*os.File, error) {
	if err := h.makePrivateDir(); err != nil {
		return nil, err
	}
	for _, dir := range []string{h.Path(logsName), h.Path(socketsDir), h.Scratch(), h.Bin()} {
		if err := makePublicDir(dir); err != nil {
			return nil, err
		}
	}
	if err := WritePublic(h.Path(lockName), nil); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(h.Path(lockName), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	err = flock(lock, unix.LOCK_EX)
	if err == nil {
		err = h.writeFiles(record)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

func (h Home) writeFiles(record *Record) error {
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	if err := WritePublic(h.Path(recordName), text); err != nil {
		return err
	}
	if err := WritePublic(h.Path(bashEnvName), []byte(h.bashEnvScript())); err != nil {
		return err
	}
	if err := h.placeBinary(); err != nil {
		return err
	}
	for _, l := range h.links() {
		if err := os.Symlink(l.target, l.path); err != nil {
			return err
		}
	}
	return h.ServeLoginsOn(record.Nodes[0].Name)
}

// placeBinary makes a hard link if it can. That fails on another file system, and mostly for another user's file.
func (h Home) placeBinary() error {
	if unix.Linkat(unix.AT_FDCWD, ownExecutable, unix.AT_FDCWD, h.Binary(), unix.AT_SYMLINK_FOLLOW) == nil {
		return nil
	}
	original, err := os.Open(ownExecutable)
	if err != nil {
		return err
	}
	defer original.Close()
	copied, err := os.Create(h.Binary())
	if err != nil {
		return err
	}
	_, errCopy := io.Copy(copied, original)
	errMode := copied.Chmod(0o755)
	return errors.Join(errCopy, errMode, copied.Close())
}

type link struct {
	path   string
	target string
}

// links lists all that the sandbox has outside its private directory, apart from bin itself.
func (h Home) links() []link {
	private := filepath.Base(string(h))
	links := []link{{path: filepath.Join(h.Dir(), logsName), target: filepath.Join(private, logsName)}}
	binary := filepath.Join("..", private, binaryName)
	for _, name := range append(slurm.Names(), binaryName) {
		links = append(links, link{path: filepath.Join(h.Bin(), name), target: binary})
	}
	return links
}

// Remove removes the sandbox's files. With keepLogs, DIR/logs stays.
func (h Home) Remove(record *Record, keepLogs bool) error {
	_, errPrivate := os.Lstat(string(h))
	wasMade := errPrivate == nil
	for _, l := range h.links() {
		if target, _ := os.Readlink(l.path); target == l.target {
			_ = os.Remove(l.path) // Somebody may be deleting the directory too.
		}
	}
	if keepLogs {
		if err := os.Rename(h.Path(logsName), filepath.Join(h.Dir(), logsName)); err != nil {
			return fmt.Errorf("keeping the logs: %w", err)
		}
	}
	if err := os.RemoveAll(string(h)); err != nil {
		return err
	}
	// Each of these stays if it has anything else in it.
	if wasMade {
		_ = unix.Rmdir(h.Bin())
	}
	if record.MadeDir {
		_ = unix.Rmdir(h.Dir())
	}
	return nil
}
