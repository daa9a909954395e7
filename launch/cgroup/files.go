package cgroup

// This file has the direct access to cgroup file systems and to /proc, for what the library does not do.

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

// readFile returns the text of a kernel file, without its last newline.
// os.ReadFile would also add each cgroup file to the runtime's poller, which doubles the system calls.
func readFile(dir, name string) (string, error) {
	file, err := openFile(filepath.Join(dir, name), unix.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	return strings.TrimSpace(string(data)), err
}

// writeFile never creates the file, as os.WriteFile would where a cgroup file system is no longer mounted.
func writeFile(dir, name, value string) error {
	file, err := openFile(filepath.Join(dir, name), unix.O_WRONLY)
	if err != nil {
		return err
	}
	_, errWrite := file.WriteString(value)
	errClose := file.Close()
	return errors.Join(errWrite, errClose)
}

// openFile returns a file in blocking mode, which a child can write to between its fork and its exec.
func openFile(path string, flag int) (*os.File, error) {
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

func openDir(path string) (*os.File, error) { return openFile(path, unix.O_RDONLY|unix.O_DIRECTORY) }

// isAbsent reports whether a path is known not to exist. It is false for one that cannot be looked up.
func isAbsent(path string) bool {
	err := retry(func() error { return unix.Access(path, unix.F_OK) })
	return errors.Is(err, fs.ErrNotExist)
}

// checkWritable returns an error unless a directory is a cgroup that the caller may change. The library never checks
// that, and the path of a mount that is gone or covered may now be an ordinary directory.
func checkWritable(dir string) error {
	err := retry(func() error { return unix.Access(dir+"/cgroup.procs", unix.W_OK) })
	if err != nil {
		return &os.PathError{Op: "write to", Path: dir, Err: err}
	}
	return nil
}

// childDirs returns the paths of a cgroup's children, which the library cannot list. A cgroup that is gone has none.
func childDirs(dir string) ([]string, error) {
	var files []os.DirEntry
	err := retry(func() (err error) {
		files, err = os.ReadDir(dir)
		return err
	})
	if err != nil && !isGone(err) {
		return nil, err
	}
	var paths []string
	for _, file := range files {
		if file.IsDir() {
			paths = append(paths, filepath.Join(dir, file.Name()))
		}
	}
	return paths, nil
}

// rmdir removes one cgroup, and accepts one that is gone already. It fails with EBUSY if the cgroup has children,
// which the library's Delete would remove along with it.
func rmdir(dir string) error {
	err := retry(func() error { return unix.Rmdir(dir) })
	if err != nil && !isGone(err) {
		return &os.PathError{Op: "remove", Path: dir, Err: err}
	}
	return nil
}

// lockDir takes an flock on a cgroup, for which the library has no call. Closing the file releases it.
// It fails with EWOULDBLOCK if the lock is taken.
func lockDir(dir string) (*os.File, error) {
	file, err := openDir(dir)
	if err != nil {
		return nil, err
	}
	fd := int(file.Fd())
	err = retry(func() error { return unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) })
	if err == nil {
		// The last process to have the lock may have removed the cgroup since it was opened here.
		err = retry(func() error { return unix.Faccessat(fd, "cgroup.procs", unix.F_OK, 0) })
	}
	if err != nil {
		return nil, errors.Join(&os.PathError{Op: "lock", Path: dir, Err: err}, file.Close())
	}
	return file, nil
}

func numberOrZero(text string) int64 {
	number, _ := strconv.ParseInt(text, 10, 64)
	return number
}

// sumCounters adds up the named counters of a file with lines such as "anon 4096" or "Pss_Anon:   12 kB".
func sumCounters(text string, names ...string) int64 {
	var total int64
	for line := range strings.Lines(text) {
		for _, name := range names {
			if rest, found := strings.CutPrefix(line, name+" "); found {
				value, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
				total += numberOrZero(value)
			}
		}
	}
	return total
}
