package stepio

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// FileError is a stream's file that cannot be opened.
type FileError struct {
	Stream int // Its descriptor.
	Path   string
	Err    error
}

var streamOptions = [...]string{"input", "output", "error"}

func (e *FileError) Error() string {
	reason := e.Err
	if withPath, ok := errors.AsType[*os.PathError](reason); ok {
		reason = withPath.Err
	}
	option := streamOptions[e.Stream]
	return fmt.Sprintf("its %s file %s is unusable (%v); choose another with --%[1]s", option, e.Path, reason)
}

// Inputs is the regular files that a script or a step reads, and that its output must not touch.
type Inputs []os.FileInfo

// Add notes the file at a path. One that cannot be looked at cannot be read either, which its reader reports.
func (in *Inputs) Add(path string) {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		*in = append(*in, info)
	}
}

// Has reports whether a file is one of them, under any name.
func (in Inputs) Has(info os.FileInfo) bool {
	return slices.ContainsFunc(in, func(input os.FileInfo) bool { return os.SameFile(input, info) })
}

// Refuse returns an error if an output stream leads to one of them.
func (in Inputs) Refuse(stream int, path string) error {
	if len(in) == 0 {
		return nil
	}
	info, err := os.Stat(path)
	if err == nil && in.Has(info) {
		option := streamOptions[stream]
		return fmt.Errorf("its %s file %s is also its input file; choose another with --%[1]s", option, path)
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return &FileError{stream, path, err}
	}
	return nil
}

// MakeDirs makes the missing directories of a path, unless one of them is among the working directories.
// Those were there at submission, so their absence means a file system that this machine lacks.
func MakeDirs(path string, mode os.FileMode, workDirs ...string) error {
	for _, dir := range workDirs {
		prefix := filepath.Clean(dir) + "/"
		if !strings.HasPrefix(path, prefix) && !strings.HasPrefix(filepath.Clean(path)+"/", prefix) {
			continue
		}
		if _, err := os.Stat(dir); err != nil {
			return err
		}
	}
	return os.MkdirAll(path, mode)
}
