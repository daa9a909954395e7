package job

// This file decides which files a job's output goes to, and whether they are emptied or appended to.

import "cmp"

// BatchFiles fills in the patterns that a batch script gets for the streams that it did not name.
func (j *Job) BatchFiles(files Files) Files {
	defaultOutput := "slurm-%j.out"
	if j.Array != nil {
		defaultOutput = "slurm-%A_%a.out"
	}
	files.Stdin = cmp.Or(files.Stdin, "/dev/null")
	files.Stdout = cmp.Or(files.Stdout, defaultOutput)
	files.Stderr = cmp.Or(files.Stderr, files.Stdout)
	return files
}

// OutputPaths returns the absolute names of a batch script's output and error files, which are the same unless it
// asked otherwise. For any other job, both are empty.
func (j *Job) OutputPaths() (stdout, stderr string) {
	if !j.Request.Batch {
		return "", ""
	}
	at := Place{Step: BatchStep}
	if len(j.Allocation) > 0 {
		at.Node = j.Allocation[0].Node
	}
	files := j.BatchFiles(j.Request.Files)
	stdout = ExpandPath(j.Request.WorkDir, files.Stdout, j, at)
	stderr = ExpandPath(j.Request.WorkDir, files.Stderr, j, at)
	return stdout, stderr
}

// EmptiesOutput reports whether the output file of a pattern is emptied as it is opened. The options are those of the
// batch script or of a step. Unless --open-mode decides, a file is appended to if it may hold the output of an earlier
// run or of another element.
func (j *Job) EmptiesOutput(options Files, pattern string) bool {
	switch {
	case options.Append:
		return false
	case options.Truncate || j.Request.Files.Truncate:
		return true
	}
	return j.Restarts() == 0 && !j.elementsGetSameName(pattern)
}

// MayShareOutput reports whether a file is appended to only because other elements of the array may get its name.
func (j *Job) MayShareOutput(options Files, pattern string) bool {
	const uniquePattern = "%j" // No two elements get the same name from this.
	return !j.EmptiesOutput(options, pattern) && j.EmptiesOutput(options, uniquePattern)
}

// elementsGetSameName reports whether another element of the job's array may get the same name from a pattern. It
// tries the element whose index is ten higher, since %b, the last digit of the index, is the same for that one.
func (j *Job) elementsGetSameName(pattern string) bool {
	if j.Array == nil || j.Array.Count == 1 {
		return false
	}
	other := &Job{
		ID:      j.ID + 1,
		User:    j.User,
		Request: j.Request,
		Array:   &Array{ID: j.Array.ID, Index: j.Array.Index + 10},
	}
	return expandPattern(pattern, j, Place{}) == expandPattern(pattern, other, Place{})
}
