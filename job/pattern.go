package job

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// Place is which task of a job a file name is for.
type Place struct {
	Step   StepID
	Node   string // Empty while it is not known, which leaves %N as it is.
	NodeID int    // The node's position in the step.
	Rank   int
}

const (
	maxPadding = 10
	// noArrayIndex is what Slurm puts for %a outside an array.
	noArrayIndex = 4294967294
)

// expandPattern fills in Slurm's file name pattern: %A, %a, %b, %J, %j, %N, %n,
// %s, %t, %u, %x and %%, where a width such as %4a pads a number with zeros. Any
// other letter stays as written. A backslash anywhere turns expansion off and is dropped.
func expandPattern(pattern string, j *Job, at Place) string {
	if strings.Contains(pattern, `\`) {
		return strings.NewReplacer(`\\`, `\`, `\`, "").Replace(pattern)
	}
	arrayID := j.ID
	index := int64(noArrayIndex)
	if j.Array != nil {
		arrayID = j.Array.ID
		if !j.Array.Shared() {
			index = int64(j.Array.Index)
		}
	}
	var name strings.Builder
	for {
		text, rest, _ := strings.Cut(pattern, "%")
		tail := strings.TrimLeft(rest, "0123456789")
		if tail == "" {
			return name.String() + pattern
		}
		name.WriteString(text)
		width, _ := strconv.Atoi(rest[:len(rest)-len(tail)]) // No digits give 0, and too many the largest int.
		number := func(n int64) { fmt.Fprintf(&name, "%0*d", min(width, maxPadding), n) }
		verbatim := pattern[len(text) : len(pattern)-len(tail)+1]
		switch tail[0] {
		case '%':
			name.WriteByte('%')
		case 'A':
			number(int64(arrayID))
		case 'a':
			number(index)
		case 'b':
			number(index % 10)
		case 'j':
			number(int64(j.ID))
		case 'J':
			number(int64(j.ID))
			if at.Step != BatchStep {
				name.WriteString("." + at.Step.String())
			}
		case 's':
			if at.Step < 0 {
				name.WriteString(at.Step.String())
			} else {
				number(int64(at.Step))
			}
		case 'N':
			name.WriteString(cmp.Or(at.Node, verbatim))
		case 'n':
			number(int64(at.NodeID))
		case 't':
			number(int64(at.Rank))
		case 'u':
			name.WriteString(j.User.Name)
		case 'x':
			name.WriteString(j.Request.Name)
		default:
			name.WriteString(verbatim)
		}
		pattern = tail[1:]
	}
}

// ExpandPath is expandPattern made absolute from dir. The name "none" means /dev/null.
func ExpandPath(dir, pattern string, j *Job, at Place) string {
	if strings.EqualFold(pattern, "none") {
		return "/dev/null"
	}
	name := expandPattern(pattern, j, at)
	if strings.HasPrefix(name, "/") {
		return name
	}
	// Not filepath.Join, which would take ".." back across a symbolic link.
	return strings.TrimSuffix(dir, "/") + "/" + name
}

// OutputPaths gives the absolute names of a batch script's output and error
// files, which are equal unless it asked otherwise. Other jobs have none.
func (j *Job) OutputPaths() (stdout, stderr string) {
	if !j.Request.Batch {
		return "", ""
	}
	at := Place{Step: BatchStep}
	if len(j.Allocation) > 0 {
		at.Node = j.Allocation[0].Node
	}
	files := j.BatchFiles(j.Request.Files)
	return ExpandPath(j.Request.WorkDir, files.Stdout, j, at), ExpandPath(j.Request.WorkDir, files.Stderr, j, at)
}

// BatchFiles fills in the names that a batch script gets when it gave none.
func (j *Job) BatchFiles(f Files) Files {
	usual := "slurm-%j.out"
	if j.Array != nil {
		usual = "slurm-%A_%a.out"
	}
	f.Stdin, f.Stdout = cmp.Or(f.Stdin, "/dev/null"), cmp.Or(f.Stdout, usual)
	f.Stderr = cmp.Or(f.Stderr, f.Stdout)
	return f
}

// EmptiesOutput reports whether an output file of the job, or of a step with these options, is emptied as it is opened.
// Unless an option decides, one that may hold the output of an earlier run or of another element is appended to.
func (j *Job) EmptiesOutput(options Files, pattern string) bool {
	switch {
	case options.Append:
		return false
	case options.Truncate || j.Request.Files.Truncate:
		return true
	}
	return j.Restarts() == 0 && !j.sharesWithElements(pattern)
}

// MayShareOutput reports whether a file is appended to only because other elements of the array may get its name.
func (j *Job) MayShareOutput(options Files, pattern string) bool {
	return !j.EmptiesOutput(options, pattern) && j.EmptiesOutput(options, "%j")
}

// sharesWithElements reports whether other elements of the job's array may get the same name from a pattern.
func (j *Job) sharesWithElements(pattern string) bool {
	if j.Array == nil || j.Array.Count == 1 {
		return false
	}
	// Ten further on, %b comes round again.
	other := &Job{ID: j.ID + 1, User: j.User, Request: j.Request}
	other.Array = &Array{ID: j.Array.ID, Index: j.Array.Index + 10}
	return expandPattern(pattern, j, Place{}) == expandPattern(pattern, other, Place{})
}
