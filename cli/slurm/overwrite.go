package slurm

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"skerry/job"
)

// sourceFile is a file that a job is made from, and that its output must not replace.
type sourceFile struct {
	role string // As in "the script".
	path string // Absolute.
}

// checkOutputs refuses an output or error file that is the job's input, one of its sources, or a program.
func (c *call) checkOutputs(r job.Request, array *job.Array, sources ...sourceFile) error {
	if r.Files.Stdout == "" && r.Files.Stderr == "" {
		return nil
	}
	// The id is not known yet. This one keeps a name with %j apart from every name without it.
	const unusedID = 1 << 61
	j := &job.Job{ID: unusedID, Request: r, User: job.User{Name: c.getenv("USER")}}
	if array != nil {
		j.Array = &job.Array{ID: unusedID, Index: array.Min}
	}
	expand := func(pattern string) string { return job.ExpandPath(r.WorkDir, pattern, j, job.Place{}) }
	if r.Files.Stdin != "" {
		sources = append(sources, sourceFile{"the input", expand(r.Files.Stdin)})
	}
	for _, output := range [][2]string{{"--output", r.Files.Stdout}, {"--error", r.Files.Stderr}} {
		option := output[0]
		pattern := output[1]
		if pattern == "" {
			continue
		}
		if role := roleOf(expand(pattern), r.SubmitDir, sources); role != "" {
			return fmt.Errorf("%s: %.80q is %s, which the job would overwrite; name another file", option, pattern, role)
		}
	}
	return nil
}

// roleOf says what else the file at an output's path is, or nothing.
//
// It looks at files only in the directory of submission, or where two have the same name. Any other may be on a
// file system that hangs, where a look cannot even be killed. The node checks again when it opens the files.
func roleOf(path, submitDir string, sources []sourceFile) string {
	// Names such as /dev/stdout lead to the streams of whichever process opens them.
	if strings.HasPrefix(path, "/dev/") && !strings.HasPrefix(path, "/dev/shm/") {
		return ""
	}
	isHere := filepath.Dir(path) == submitDir
	for _, source := range sources {
		sourceIsHere := filepath.Dir(source.path) == submitDir || source.path == "/dev/stdin"
		sameName := filepath.Base(path) == filepath.Base(source.path)
		if (sameName || isHere && sourceIsHere) && isSamePlainFile(path, source.path) {
			return source.role
		}
	}
	if isHere && isProgram(path) {
		return "a program"
	}
	return ""
}

// isSamePlainFile goes by the names while the file does not exist yet.
func isSamePlainFile(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return filepath.Clean(a) == filepath.Clean(b)
	}
	second, err := os.Stat(b)
	return err == nil && first.Mode().IsRegular() && os.SameFile(first, second)
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	start, _ := readStart(path) // What cannot be read is not plainly a program.
	return strings.HasPrefix(start, "\x7fELF") || strings.HasPrefix(start, "#!")
}

// readStart returns enough of a file to tell a program or a script by.
func readStart(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, 4))
	return string(start), err
}

// writeScript replaces a script, and no other kind of file.
func writeScript(path, script string) error {
	info, err := os.Stat(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		start, err := readStart(path)
		if err != nil {
			return err
		}
		if !strings.HasPrefix(start, "#!") {
			return fmt.Errorf("%s exists and is not a script; name another file, or remove it", path)
		}
	}
	return os.WriteFile(path, []byte(script), 0o666)
}

// hostSources lists the file that the job's hosts were read from, if any.
func (o *order) hostSources() []sourceFile {
	if o.hostFile == "" {
		return nil
	}
	return []sourceFile{{"the host file", resolve(o.SubmitDir, o.hostFile)}}
}

// codeSources lists the arguments that name source code, as in "python train.py".
// Any other argument may be there to tell the program where its output goes.
func codeSources(dir string, argv []string) (sources []sourceFile) {
	suffixes := []string{".py", ".sh", ".bash", ".r", ".jl", ".pl", ".rb", ".m", ".js", ".lua", ".ipynb", ".jar"}
	for _, word := range argv {
		if slices.Contains(suffixes, strings.ToLower(filepath.Ext(word))) {
			sources = append(sources, sourceFile{"code that the command runs", resolve(dir, word)})
		}
	}
	return sources
}

// scriptSource is the file that a batch script was read from.
func scriptSource(s batchScript, dir string) sourceFile {
	switch {
	case s.wrapped:
		return sourceFile{}
	case s.piped:
		return sourceFile{"the script itself", "/dev/stdin"}
	}
	return sourceFile{"the script itself", resolve(dir, s.name)}
}
