package task

import (
	"io"
	"slices"

	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/spawn"
	"skerry/launch/stepio"
	"skerry/launch/supervisor/grant"
)

// stage is one concern of a launch. Either part may be nil.
type stage struct {
	forStep func(l *Launch, template *Process) error
	forTask func(l *Launch, p *Process) error
}

// stages is all that goes into a process, in order. Every forStep runs before the first forTask.
var stages = []stage{
	{forStep: enterCgroup},
	{forStep: setUser},
	{forStep: setRlimits}, // It needs the cgroup's mark.
	{forStep: inheritEnvironment},
	{forStep: setStepVariables, forTask: setTaskVariables},
	{forStep: describeAsPBS},
	{forStep: describeGPUs, forTask: bindGPUs},
	{forStep: joinGPUGroups}, // It needs the user.
	{forStep: limitGPUMemory},
	{forStep: planCPUBinding, forTask: bindCPUs},
	{forStep: setDirectory}, // It comes before any output file, whose missing directories are made.
	{forTask: setCommand},
	{forStep: openScriptStreams, forTask: connectStreams},
	{forTask: reportCPUBinding},
	{forStep: setTempDir}, // Its warning goes to the script's error file, which opening may have emptied.
	{forStep: writeScript},
	{forStep: enterContainer}, // It needs the script, and all variables but the tasks' own.
	{forTask: planTaskEpilog}, // It needs the final variables, directory and container.
	{forTask: runTaskProlog},
	{forTask: findProgram}, // It needs the final command and PATH.
}

// Config is what a step's processes on this node are made from.
type Config struct {
	Job     *job.Job
	Step    *job.Step
	Program *job.Program
	Cluster string
	Node    string
	Scratch string // It is the job's $SLURM_TMPDIR, which exists.

	JobGrant  *grant.Grant
	StepGrant *grant.Grant
	Group     *cgroup.Group // It is the step's cgroup, which exists.

	// ContainerRuntime is the path of the node's apptainer, or empty.
	ContainerRuntime string
	// JobEnv, unless it is empty, has the variables that the job was submitted with. They lead to its own image,
	// and a login by ssh starts from them.
	JobEnv job.Environ
	// StartContainer starts the process that keeps the step's container. Unless it fails, the caller calls waited
	// once the container is ready or has failed, which may rightly take long.
	StartContainer func(*spawn.Command) (waited func(), err error)

	// OpenStreams returns the standard streams of one of srun's tasks. The batch script does not use it.
	OpenStreams func(local int) (stepio.TaskSetup, error)
	// ReleaseStreams gives them back if a later stage fails.
	ReleaseStreams func(local int)
	// Notify adds a line to the step's standard error.
	Notify func(line string)
	// WhileRunning calls f and keeps the step from ending until that returns.
	// If the step has been stopped, it does nothing.
	WhileRunning func(f func() error) error
}

// Launch makes the processes of one step. Only one goroutine may use it.
type Launch struct {
	Config
	files    Files
	ranks    []int // It has the rank of each task on this node, by local id.
	template Process
	binding  cpuBinding
	opened   []io.Closer // Close closes these.
}

// Prepare does what all of the step's tasks have in common. Unless it fails, the caller must call Close once they
// have been started.
func Prepare(config Config) (*Launch, error) {
	l := &Launch{Config: config, files: NewFiles(config.Job, config.Step, config.Program)}
	if l.isScript() {
		l.ranks = []int{0}
	} else {
		l.ranks = l.Step.On(l.Node).Ranks
	}
	for _, s := range stages {
		if s.forStep == nil {
			continue
		}
		if err := s.forStep(l, &l.template); err != nil {
			l.Close()
			return nil, err
		}
	}
	return l, nil
}

// Tasks is the number of the step's tasks on this node. Their local ids count from 0.
func (l *Launch) Tasks() int { return len(l.ranks) }

// Process describes the task with this local id. For a task of srun's, the caller must then tell the step's streams
// whether it has started.
func (l *Launch) Process(local int) (*Process, error) {
	p := l.template.clone()
	p.Local = local
	p.Rank = l.ranks[local]
	for _, s := range stages {
		if s.forTask == nil {
			continue
		}
		if err := s.forTask(l, p); err != nil {
			if p.connected {
				l.ReleaseStreams(local)
			}
			return nil, err
		}
	}
	return p, nil
}

// Close frees the files that the stages opened for the step.
func (l *Launch) Close() {
	for _, opened := range slices.Backward(l.opened) {
		_ = opened.Close() // Nothing was written through any of them.
	}
}

func (l *Launch) isScript() bool { return l.Step.ID == job.BatchStep }

func (l *Launch) closeLater(opened io.Closer) { l.opened = append(l.opened, opened) }
