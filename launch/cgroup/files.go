package cgroup

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// read gives the text of a kernel file. os.ReadFile would also hand each cgroup file to the runtime's poller,
// which doubles the system calls.
func read(dir, name string) (string, error) {
	f, err := open(filepath.Join(dir, name), unix.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(f)
	return strings.TrimSpace(string(data)), err
}

// write never creates the file, as os.WriteFile would where a cgroup file system is no longer mounted.
func write(dir, name, value string) error {
	f, err := open(filepath.Join(dir, name), unix.O_WRONLY)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value)
	return errors.Join(err, f.Close())
}

// open gives a file in blocking mode, which a child can write to between its fork and its exec.
func open(path string, flag int) (*os.File, error) {
	var fd int
	err := retry(func() (err error) {
		fd, err = unix.Open(path, flag|unix.O_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// isAbsent is false for a path that cannot be looked up.
func isAbsent(path string) bool {
	return errors.Is(retry(func() error { return unix.Access(path, unix.F_OK) }), fs.ErrNotExist)
}

// checkWritable also finds a mount that is gone or covered, whose path may now be an ordinary directory.
func checkWritable(cgroup string) error {
	if err := retry(func() error { return unix.Access(cgroup+"/cgroup.procs", unix.W_OK) }); err != nil {
		return &os.PathError{Op: "write to", Path: cgroup, Err: err}
	}
	return nil
}

// subdirs finds none in a cgroup that is gone.
func subdirs(dir string) (paths []string, err error) {
	var entries []os.DirEntry
	err = retry(func() (err error) {
		entries, err = os.ReadDir(dir)
		return err
	})
	if err != nil && !isGone(err) {
		return nil, err
	}
	for _, entry := range entries {
		if entry.IsDir() {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths, nil
}

// rmdir accepts a cgroup that is gone already.
func rmdir(dir string) error {
	if err := retry(func() error { return unix.Rmdir(dir) }); err != nil && !isGone(err) {
		return &os.PathError{Op: "remove", Path: dir, Err: err}
	}
	return nil
}

// lockDir fails with EWOULDBLOCK if another has the lock.
func lockDir(dir string) (*os.File, error) {
	f, err := open(dir, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	err = retry(func() error { return unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) })
	if err == nil {
		// The last holder may have removed the cgroup before it let go.
		err = retry(func() error { return unix.Faccessat(int(f.Fd()), "cgroup.procs", unix.F_OK, 0) })
	}
	if err != nil {
		return nil, errors.Join(&os.PathError{Op: "lock", Path: dir, Err: err}, f.Close())
	}
	return f, nil
}

// number is 0 for text that is none.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// sum adds up the named counters of a file with lines such as "anon 4096".
func sum(text string, names ...string) (total int64) {
	for line := range strings.Lines(text) {
		for _, name := range names {
			if rest, found := strings.CutPrefix(line, name+" "); found {
				value, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
				total += number(value)
			}
		}
	}
	return total
}
