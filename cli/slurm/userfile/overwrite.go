package userfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"skerry/job"
)

// Programs and scripts are known by their first bytes.
const (
	elfMagic    = "\x7fELF"
	scriptMagic = "#!"
)

// Source is a file that a job is made from, and that its output must not replace.
type Source struct {
	Role string // Role completes the sentence "The file is ...", as in "the script itself".
	Path string // Path is absolute.
}

// CheckOutputs refuses an output or error file that is the job's input, one of its sources, or a program.
// The array is nil for a single job. The user's name is for patterns with %u.
func CheckOutputs(request job.Request, array *job.Array, userName string, sources ...Source) error {
	files := request.Files
	if files.Stdout == "" && files.Stderr == "" {
		return nil
	}
	// The id is not known yet. This one keeps a name with %j apart from every name without it.
	const unusedID = 1 << 61
	j := &job.Job{ID: unusedID, Request: request, User: job.User{Name: userName}}
	if array != nil {
		j.Array = &job.Array{ID: unusedID, Index: array.Min}
	}
	expand := func(pattern string) string { return job.ExpandPath(request.WorkDir, pattern, j, job.Place{}) }
	if files.Stdin != "" {
		sources = append(sources, Source{Role: "the input", Path: expand(files.Stdin)})
	}
	outputs := []struct{ option, pattern string }{{"--output", files.Stdout}, {"--error", files.Stderr}}
	for _, output := range outputs {
		if output.pattern == "" {
			continue
		}
		if role := otherRole(expand(output.pattern), request.SubmitDir, sources); role != "" {
			return fmt.Errorf("%s: %.80q is %s, which the job would overwrite; name another file",
				output.option, output.pattern, role)
		}
	}
	return nil
}

// otherRole says what else the file at an output's path is, or returns "".
//
// It looks at files only in the directory of submission, or where two have the same name. Any other may be on a
// file system that hangs, where a look cannot even be killed. The node checks again when it opens the files.
func otherRole(output, submitDir string, sources []Source) string {
	// Names such as /dev/stdout lead to the streams of whichever process opens them.
	if strings.HasPrefix(output, "/dev/") && !strings.HasPrefix(output, "/dev/shm/") {
		return ""
	}
	outputIsHere := filepath.Dir(output) == submitDir
	for _, source := range sources {
		sourceIsHere := filepath.Dir(source.Path) == submitDir || source.Path == "/dev/stdin"
		sameName := filepath.Base(output) == filepath.Base(source.Path)
		mayLook := sameName || outputIsHere && sourceIsHere
		if mayLook && isSameRegularFile(output, source.Path) {
			return source.Role
		}
	}
	if outputIsHere && isProgram(output) {
		return "a program"
	}
	return ""
}

// isSameRegularFile compares two files or, while the output does not exist yet, their paths.
func isSameRegularFile(output, source string) bool {
	outputInfo, err := os.Stat(output)
	if err != nil {
		return filepath.Clean(output) == filepath.Clean(source)
	}
	sourceInfo, err := os.Stat(source)
	return err == nil && outputInfo.Mode().IsRegular() && os.SameFile(outputInfo, sourceInfo)
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	magic, _ := readMagic(path) // A file that cannot be read is not plainly a program.
	return strings.HasPrefix(magic, elfMagic) || strings.HasPrefix(magic, scriptMagic)
}

// readMagic returns enough of a file's start to tell a program or a script by.
func readMagic(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	magic, err := io.ReadAll(io.LimitReader(file, int64(len(elfMagic))))
	return string(magic), err
}

// WriteScript writes a script to a file. It replaces another script, but no other file that holds data.
func WriteScript(path, script string) error {
	info, err := os.Stat(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	holdsData := err == nil && info.Mode().IsRegular() && info.Size() > 0
	if holdsData {
		magic, err := readMagic(path)
		if err != nil {
			return err
		}
		if !strings.HasPrefix(magic, scriptMagic) {
			return fmt.Errorf("%s exists and is not a script; name another file, or remove it", path)
		}
	}
	return os.WriteFile(path, []byte(script), 0o666)
}
