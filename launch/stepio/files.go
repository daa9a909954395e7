package stepio

// This file has the checks and the errors for a user's input and output files. Batch scripts use them too.

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// optionNames has, by stream, the option that names the stream's file.
var optionNames = [...]string{stdin: "input", stdout: "output", stderr: "error"}

// FileError says that the file of a standard stream cannot be opened. Its text follows the name of a job or a step.
type FileError struct {
	Stream int // This is the number of the stream's descriptor.
	Path   string
	Err    error
}

func (e *FileError) Error() string {
	why := e.Err
	if pathErr, ok := errors.AsType[*os.PathError](why); ok { // The sentence names the path itself.
		why = pathErr.Err
	}
	option := optionNames[e.Stream]
	return fmt.Sprintf("its %s file %s is unusable (%v); choose another with --%s", option, e.Path, why, option)
}

// asFileError words a failure to open a stream's file for the user. Any other error passes unchanged.
func asFileError(stream int, path string, err error) error {
	if _, ok := errors.AsType[*os.PathError](err); ok {
		return &FileError{Stream: stream, Path: path, Err: err}
	}
	return err
}

// InputFiles lists the regular files that a script or a step reads, and that its output must therefore not overwrite.
type InputFiles []os.FileInfo

// Add notes the file at a path. It skips one that cannot be examined, whose reader will report that.
func (in *InputFiles) Add(path string) {
	info, err := os.Stat(path)
	if err == nil && info.Mode().IsRegular() {
		*in = append(*in, info)
	}
}

// CheckOutput returns an error if the file of an output stream is one of the input files, under any name, or if that
// cannot be ruled out.
func (in InputFiles) CheckOutput(stream int, path string) error {
	if len(in) == 0 {
		return nil
	}
	output, err := os.Stat(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return &FileError{Stream: stream, Path: path, Err: err}
	}
	if slices.ContainsFunc(in, func(input os.FileInfo) bool { return os.SameFile(input, output) }) {
		option := optionNames[stream]
		return fmt.Errorf("its %s file %s is also its input file; choose another with --%s", option, path, option)
	}
	return nil
}

// MakeDirs makes a directory and its missing parents, but fails if one of those is a working directory.
// Those existed at submission, so their absence means that this machine lacks a file system.
func MakeDirs(path string, mode os.FileMode, workDirs ...string) error {
	for _, workDir := range workDirs {
		if !passesThrough(path, workDir) {
			continue
		}
		if _, err := os.Stat(workDir); err != nil {
			return err
		}
	}
	return os.MkdirAll(path, mode)
}

// passesThrough reports whether a path is in a directory, either as it is written or once any ".." is resolved.
func passesThrough(path, dir string) bool {
	prefix := filepath.Clean(dir) + "/"
	return strings.HasPrefix(path, prefix) || strings.HasPrefix(filepath.Clean(path)+"/", prefix)
}
