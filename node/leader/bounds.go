package leader

// This file holds requests to their limits. The commands check too, but any program can call the daemon.

import (
	"cmp"
	"math"
	"slices"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/state"
	"skerry/topology"
)

// The bounds on a request, besides those of package job.
const (
	// maxNames is for its partitions and mail types together.
	maxNames   = 256
	maxRlimits = 64

	// The rest are the most that the commands' parsers give.
	maxDuration        = 36500 * 24 * time.Hour
	maxDependencyDelay = (1<<24 - 1) * time.Minute
	maxWarningTime     = math.MaxUint16 * time.Second
)

// checkSubmission holds a new job to its limits, and trims what is only shown.
func checkSubmission(s *api.Submission, by state.Caller) *api.Error {
	switch {
	case s.Request.Batch && !s.TestOnly && (s.Program == nil || s.Program.Script == ""):
		return invalid("a batch job needs a script")
	case !s.Request.Batch && s.Array != nil:
		return invalid("only sbatch can submit an array")
	case s.Request.Nice < 0 && !by.Admin:
		return denied("only an admin may give a negative --nice")
	}
	if s.Array != nil {
		if err := checkArray(s.Array); err != nil {
			return err
		}
	}
	if size := wire.Size(s.Program); size > maxStepBytes-protocol.MessageBudget {
		return invalid("the script, arguments and environment take %d bytes together, which is too many to send; "+
			"shorten one", size)
	}
	return cmp.Or(checkRequest(&s.Request), checkProgram(s.Program))
}

// checkArray also sets the fields that follow from the elements, whatever the caller said.
func checkArray(array *job.Array) *api.Error {
	if len(array.Waiting) == 0 || array.Limit < 0 {
		return invalid("an array needs elements")
	}
	elements, err := array.Waiting.Normalized() // An older sbatch writes strides out.
	if err != nil {
		return invalid("%v", err)
	}
	array.ID = 0 // It would make the job part of another's array to the checks that follow.
	array.Waiting = elements
	if array.Part == 0 {
		array.Min = elements.First()
		array.Max = elements.Last()
		return nil
	}
	array.Part = elements.Len()
	array.Min = max(0, min(array.Min, elements.First()))
	array.Max = min(job.MaxArrayIndex, max(array.Max, elements.Last()))
	return nil
}

// checkRequest holds a request to its limits, trims what is only shown, and makes its conditions undecided.
func checkRequest(r *job.Request) *api.Error {
	err := cmp.Or(
		checkRequestTexts(r),
		checkShape(r.Shape()),
		checkContainer(r.Container),
		checkTimes(r.Begin, r.Deadline),
	)
	if err != nil {
		return err
	}
	if err := checkNumbers(r); err != nil {
		return err
	}
	trimShownTexts(r)
	if len(r.Partitions)+len(r.MailTypes) > maxNames {
		return invalid("--partition and --mail-type may have %d names together; give each once", maxNames)
	}
	if len(r.Dependency.Conditions) > job.MaxConditions {
		return invalid("--dependency may name %d jobs; depend on an array instead", job.MaxConditions)
	}
	for i := range r.Dependency.Conditions {
		condition := &r.Dependency.Conditions[i]
		condition.Status = ""
		if condition.On.Indexes.Check() != nil {
			return invalid("a dependency names impossible array indexes")
		}
		if condition.Delay < 0 || condition.Delay > maxDependencyDelay {
			return invalid("a dependency's delay must be between 0 and %d minutes", maxDependencyDelay/time.Minute)
		}
		if err := checkTexts("--dependency", string(condition.Kind)); err != nil {
			return err
		}
	}
	return nil
}

// checkNumbers bounds those of a request that are outside its shape and its dependency.
func checkNumbers(r *job.Request) *api.Error {
	if r.Nice < math.MinInt32 || r.Nice > math.MaxInt32 {
		return invalid("--nice must be between %d and %d", math.MinInt32, math.MaxInt32)
	}
	return cmp.Or(
		checkDuration("--time", r.TimeLimit),
		checkDuration("--time-min", r.TimeMin),
		checkDuration("--cpu-time", r.CPUTime),
		checkWarning(r.Warning),
	)
}

func checkDuration(what string, duration time.Duration) *api.Error {
	if duration != job.Unlimited && (duration < 0 || duration > maxDuration) {
		return invalid("%s must be between 0 and 100 years, or unlimited", what)
	}
	return nil
}

// checkWarning accepts nil, which is no warning.
func checkWarning(w *job.Warning) *api.Error {
	switch {
	case w == nil:
		return nil
	case w.Signal < 1 || w.Signal > maxSignal:
		return invalid("the signal of --signal must be between 1 and %d", maxSignal)
	case w.Before < 0 || w.Before > maxWarningTime:
		return invalid("the time of --signal must be between 0 and %d seconds", maxWarningTime/time.Second)
	}
	return nil
}

// trimShownTexts cuts, rather than refuses, the texts that have no effect. A --wrap can be as long as a script.
func trimShownTexts(r *job.Request) {
	r.Command = truncate(r.Command)
	r.SubmitLine = truncate(truncate(r.SubmitLine).WithoutExportedValues()) // An older command sends the values.
	r.Unread = slices.Clone(r.Unread[:min(len(r.Unread), job.MaxUnread)])
	for i, line := range r.Unread {
		r.Unread[i] = line[:min(len(line), job.MaxUnreadBytes)]
	}
}

func truncate[T ~string](text T) T { return text[:min(len(text), job.MaxText)] }

// checkTexts bounds the values of one option, or of whatever else the user knows by that name.
func checkTexts(what string, texts ...string) *api.Error {
	for _, text := range texts {
		if len(text) > job.MaxText {
			return invalid("%s: %.30q... has %d bytes, over the limit of %d; shorten it",
				what, text, len(text), job.MaxText)
		}
	}
	return nil
}

func checkRequestTexts(r *job.Request) *api.Error {
	return cmp.Or(
		checkTexts("--job-name", r.Name),
		checkTexts("--partition", r.Partitions...),
		checkTexts("--reservation", r.Reservation),
		checkTexts("--account", r.Account),
		checkTexts("--qos", r.QOS),
		checkTexts("--wckey", r.WCKey),
		checkTexts("--comment", r.Comment),
		checkTexts("--mail-type", r.MailTypes...),
		checkTexts("--mail-user", r.MailUser),
		checkTexts("--requeue", string(r.Requeue)),
		checkTexts("the current directory", r.SubmitDir),
		checkTexts("the host's name", r.SubmitHost),
		checkPaths(r.WorkDir, r.Files),
	)
}

func checkPaths(workDir string, files job.Files) *api.Error {
	return cmp.Or(
		checkTexts("--chdir", workDir),
		checkTexts("--input", files.Stdin),
		checkTexts("--output", files.Stdout),
		checkTexts("--error", files.Stderr),
	)
}

func checkShape(s *job.Shape) *api.Error {
	counts := s.Counts()
	tasks := max(s.MinNodes, 1) * s.TasksPerNode
	if slices.Min(counts[:]) < 0 || slices.Max(counts[:]) > job.MaxTasks || tasks > job.MaxTasks {
		return invalid("a count of nodes, tasks, CPUs or GPUs must be between 0 and %d", job.MaxTasks)
	}
	sizes := s.MemorySizes()
	if slices.Min(sizes[:]) < 0 || slices.Max(sizes[:]) > topology.PiB {
		return invalid("a size of memory must be between 0 and 1024T")
	}
	if err := s.Resources.Check(1); err != nil {
		return invalid("%v", err)
	}
	if max(len(s.Nodes), len(s.Exclude)) > topology.MaxHosts {
		return invalid("--nodelist and --exclude may have at most %d names each", topology.MaxHosts)
	}
	return cmp.Or(
		checkDuration("the time of --switches", s.SwitchWait),
		checkTexts("--constraint", s.Constraint),
		checkTexts("the type of GPU", s.GPUType),
		checkTexts("--exclusive", string(s.Exclusive)),
		checkTexts("--distribution", string(s.Layout.Kind), s.Layout.Suffix),
		checkTexts("--nodelist", s.Nodes...),
		checkTexts("--exclude", s.Exclude...),
		checkTexts("the host file", s.Layout.Hosts...),
	)
}

// checkProgram accepts nil, which is the program of a job that is not a batch job.
func checkProgram(p *job.Program) *api.Error {
	if p == nil {
		return nil
	}
	if len(p.Rlimits) > maxRlimits {
		return invalid("a program may have at most %d ulimits", maxRlimits)
	}
	if len(p.Script) > job.MaxScript {
		return invalid("the script has %d bytes, over the limit of %d; keep data in a file of its own",
			len(p.Script), job.MaxScript)
	}
	if size := sizeOf(p) - len(p.Script); size > job.MaxEnvironment {
		return invalid("the environment and arguments take %d bytes, over the limit of %d; "+
			"unset large variables, or use --export", size, job.MaxEnvironment)
	}
	return nil
}

// sizeOf is the bytes of a program's script, environment and arguments.
func sizeOf(p *job.Program) int {
	size := len(p.Script) + len(p.Env) + len(p.StepEnv) + len(p.TaskProlog) + len(p.TaskEpilog)
	if p.EnvOptions != nil {
		size += wire.Size(p.EnvOptions)
	}
	for _, argv := range append(slices.Clip(p.RankArgv), p.Argv) {
		for _, word := range argv {
			size += len(word) + 1
		}
	}
	return size
}

// checkTimes keeps to the years that leave room for any time limit, in every format that times are printed in.
func checkTimes(times ...time.Time) *api.Error {
	const (
		firstYear = 1970
		lastYear  = 9000
	)
	for _, t := range times {
		_, zoneSeconds := t.Zone()
		badZone := (time.Duration(zoneSeconds) * time.Second).Abs() >= 24*time.Hour
		badYear := t.Year() < firstYear || t.Year() > lastYear
		if !t.IsZero() && (badYear || badZone) {
			return invalid("a time must lie in the years %d to %d, in a zone of this world; one is in %d",
				firstYear, lastYear, t.Year())
		}
	}
	return nil
}

func checkStep(step *api.NewStep) *api.Error {
	hasCommand := len(step.Program.Argv) > 0 || len(step.Program.RankArgv) > 0
	if !hasCommand || step.Program.Script != "" {
		return invalid("a step needs a command")
	}
	request := &step.Request
	options := &request.Options
	if request.Launcher != nil {
		if err := checkTexts("mpirun's program", request.Launcher.Program); err != nil {
			return err
		}
	}
	return cmp.Or(
		checkTexts("--job-name", request.Name),
		checkTexts("--cpu-bind", options.CPUBind),
		checkPaths(options.WorkDir, options.Files),
		checkDuration("--time", options.TimeLimit),
		checkShape(&request.Shape),
		checkContainer(options.Container),
		checkProgram(&step.Program),
	)
}
