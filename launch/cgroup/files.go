package cgroup

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// read gives the text of a kernel file, or "" if it is gone or this kernel lacks
// it. It makes less than half the system calls of os.ReadFile, which shows in the rate of jobs.
func read(dir, name string) string {
	fd, err := unix.Open(dir+"/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	var text strings.Builder
	var buffer [4096]byte
	for {
		n, _ := unix.Read(fd, buffer[:])
		if n <= 0 {
			break
		}
		text.Write(buffer[:n])
	}
	_ = unix.Close(fd) // Nothing was written.
	return strings.TrimSpace(text.String())
}

func write(dir, name, value string) error {
	path := dir + "/" + name
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err == nil {
		_, err = unix.Write(fd, []byte(value))
		_ = unix.Close(fd) // A cgroup file acts on the write.
	}
	if err != nil {
		return &os.PathError{Op: "write " + value + " to", Path: path, Err: err}
	}
	return nil
}

func open(path string, flag int) (*os.File, error) {
	fd, err := unix.Open(path, flag|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

func exists(path string) bool { return unix.Access(path, unix.F_OK) == nil }

func subdirs(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // A cgroup that is gone has none.
	for _, e := range entries {
		if e.IsDir() {
			paths = append(paths, dir+"/"+e.Name())
		}
	}
	return paths
}

// number is 0 for text that is none.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func numbers(text string) (all []int) {
	for word := range strings.FieldsSeq(text) {
		all = append(all, int(number(word)))
	}
	return all
}

// sum adds up the named counters of a file with lines such as "anon 4096".
func sum(text string, names ...string) (total int64) {
	for line := range strings.Lines(text) {
		for _, name := range names {
			if rest, found := strings.CutPrefix(line, name); found && strings.HasPrefix(rest, " ") {
				value, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
				total += number(value)
			}
		}
	}
	return total
}
