package stepio

import (
	"cmp"
	"os"

	"skerry/job"
)

// route says where one standard stream of a step leads, by --input, --output and --error.
//
// A stream with no file leads to the same stream of srun. A file whose name depends on the node or the task is opened
// by the nodes. Any other is opened once, by srun, so it needs no shared file system and no two nodes write to it.
type route struct {
	job    *job.Job
	step   *job.Step
	stream int

	// pattern is the name of the file, with its % codes. It is empty if there is no file.
	pattern string
	// onlyRank is the one task that has the stream, or nil if all have it. The others get /dev/null.
	onlyRank *int
	// onNode says that the nodes open the file, or /dev/null, so that the stream does not pass through srun.
	onNode bool
	// perTask says that each task has a file of its own.
	perTask   bool
	isDevNull bool
}

// routesOf returns the routes of a step's three streams.
func routesOf(j *job.Job, step *job.Step) [3]route {
	var routes [3]route
	for stream := range routes {
		routes[stream] = routeOf(j, step, stream)
	}
	return routes
}

func routeOf(j *job.Job, step *job.Step, stream int) route {
	r := route{job: j, step: step, stream: stream}
	options := &step.Options
	if options.Terminal != nil { // Only rank 0 has the terminal, and there are no files.
		r.onlyRank = new(0)
		return r
	}
	switch stream {
	case stdin:
		r.pattern = options.Files.Stdin
		r.onlyRank = options.InputRank
	case stdout:
		r.pattern = options.Files.Stdout
		r.onlyRank = options.OutputRank
	case stderr:
		r.pattern = options.Files.Stderr
		r.onlyRank = options.ErrorRank
		if r.pattern == "" && r.onlyRank == nil { // Without --error, errors go where the output goes.
			r.pattern = options.Files.Stdout
		}
	}
	if !r.hasFile() {
		return r
	}
	// To learn what the name depends on, it is expanded for another task and for another node.
	path := r.path(job.Place{})
	perNode := path != r.path(job.Place{Node: "other", NodeID: 1})
	r.perTask = path != r.path(job.Place{Rank: 1})
	r.isDevNull = path == os.DevNull
	r.onNode = r.perTask || perNode || r.isDevNull
	return r
}

func (r route) hasFile() bool { return r.pattern != "" }

func (r route) hasFileOnNode() bool { return r.onNode && !r.isDevNull }

func (r route) hasFileOnSrun() bool { return r.hasFile() && !r.onNode }

// includes reports whether a task has the stream.
func (r route) includes(rank int) bool { return r.onlyRank == nil || *r.onlyRank == rank }

// taskCount returns how many of the step's tasks have the stream.
func (r route) taskCount() int {
	if r.onlyRank != nil {
		return 1
	}
	return r.step.Tasks()
}

// path returns the absolute path of the file for a node and a task. A file that srun opens takes the zero place.
func (r route) path(place job.Place) string {
	place.Step = r.step.ID
	workDir := cmp.Or(r.step.Options.WorkDir, r.job.Request.WorkDir)
	return job.ExpandPath(workDir, r.pattern, r.job, place)
}

// openFlag returns the flags to open the file with. Output is always appended, since it may have several writers.
func (r route) openFlag() int {
	if r.stream == stdin {
		return os.O_RDONLY
	}
	flag := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if r.job.EmptiesOutput(r.step.Options.Files, r.pattern) {
		flag |= os.O_TRUNC
	}
	return flag
}

// mayBeSharedInArray reports whether the file is opened without being emptied only because other elements of the
// job's array might write to it too. See array_output.go.
func (r route) mayBeSharedInArray() bool {
	return r.stream != stdin && r.job.MayShareOutput(r.step.Options.Files, r.pattern)
}

// inputFiles finds, for the route of stdin, the input files of all of the step's tasks, as this machine sees them.
func (r route) inputFiles() InputFiles {
	if !r.hasFile() || r.isDevNull {
		return nil
	}
	var inputs InputFiles
	var previous string
	for node, alloc := range r.step.Allocs {
		for _, rank := range alloc.Ranks {
			path := r.path(job.Place{Node: alloc.Node, NodeID: node, Rank: rank})
			if path != previous && r.includes(rank) {
				inputs.Add(path)
				previous = path
			}
		}
	}
	return inputs
}
