package submit

// This file is `skerry rerun`. It is sbatch with an earlier job in the place of the script and its directives.

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/option"
	"skerry/job"
	"skerry/node/api"
)

// Rerun returns the command that submits a batch job again.
func Rerun() command.Command { return rerunCommand(readLoginEnvironment) }

func rerunCommand(readLogin loginReader) command.Command {
	return command.Command{
		Name:     "skerry rerun",
		Summary:  "submit a batch job again, with sbatch's options laid over its own",
		Operands: "JOB",
		Options:  func() option.Table { return newRerun(&submitOptions{}).table },
		Run: func(inv *command.Invocation) error {
			r := newRerun(&submitOptions{now: inv.Now})
			submission, err := r.read(inv, readLogin)
			if err != nil {
				return err
			}
			return r.submitBatchJob(inv, submission)
		},
	}
}

// rerun is one use of the command.
type rerun struct {
	*submitOptions
	table option.Table
	// given is the command line's settings. The variables SBATCH_* do not count, since the job has had its own.
	given      []option.Setting
	onlyFailed bool
}

func newRerun(o *submitOptions) *rerun {
	r := &rerun{submitOptions: o}
	r.table = append(o.sbatchTable(), option.Flag("--failed", &r.onlyFailed,
		"Run only what ended in any state but COMPLETED. With --array, run only those among its indexes."))
	for i := range r.table {
		r.table[i].Env = nil
	}
	return r
}

func (r *rerun) isGiven(name string) bool { return slices.ContainsFunc(r.given, option.Named(name)) }

// read turns the command line and the earlier job into a submission.
func (r *rerun) read(inv *command.Invocation, readLogin loginReader) (api.Submission, error) {
	ref, err := r.readCommandLine(inv)
	if err != nil {
		return api.Submission{}, err
	}
	original, err := api.Original.Do(inv.Ctx, inv.Client, ref)
	if err != nil {
		return api.Submission{}, err
	}
	again, err := r.submissionOf(inv, original)
	if err != nil {
		return api.Submission{}, err
	}

	// The second reading starts afresh, since the earlier job goes beneath the command line.
	r.reset()
	r.exportInScript = !r.isGiven("--export")
	r.restoreRequest(again.Request)
	r.restoreContainer(&original)
	if err := r.restoreEnvOptions(inv, &original); err != nil {
		return api.Submission{}, err
	}
	if err := r.apply(r.given); err != nil {
		return api.Submission{}, err
	}
	r.array = again.Array
	if err := r.finishRerunRequest(inv, again.Request.SubmitDir); err != nil {
		return api.Submission{}, err
	}
	if err := r.checkContainerValues(inv, &original); err != nil {
		return api.Submission{}, err
	}
	program, err := r.program(inv, again.Program.Argv, readLogin)
	if err != nil {
		return api.Submission{}, err
	}
	program.Script = again.Program.Script
	program.EnvOptions = r.envOptionsAgain(inv, original.Program.EnvOptions)
	r.sayWhatDiffers(inv, &original)
	return api.Submission{Request: r.request, Array: r.array, Program: &program}, nil
}

// readCommandLine is the first reading, which finds what to ask the cluster for.
func (r *rerun) readCommandLine(inv *command.Invocation) (job.Ref, error) {
	given, operands, err := r.table.Parse(inv.Args)
	if err != nil {
		return job.Ref{}, err
	}
	r.given = given
	if err := checkLikelyMistakes(inv, given); err != nil {
		return job.Ref{}, err
	}
	if err := r.apply(given); err != nil {
		return job.Ref{}, err
	}
	if r.wrap != nil {
		return job.Ref{}, errors.New("--wrap: a rerun keeps its script; submit another with sbatch")
	}
	if len(operands) != 1 {
		return job.Ref{}, errors.New("name one job, as in `skerry rerun 42 --failed`; sacct lists them")
	}
	ref, err := job.ParseRef(operands[0])
	if err != nil || r.array == nil {
		return ref, err
	}
	if len(ref.Indexes) > 0 {
		return job.Ref{}, errors.New("name the elements either after the job's id or with --array, and not both")
	}
	if r.onlyFailed {
		ref.Indexes = r.array.Waiting
	}
	return ref, nil
}

// submissionOf is the earlier job's submission, with the array that the first reading has found laid over its own.
func (r *rerun) submissionOf(inv *command.Invocation, original api.OriginalJob) (api.Submission, error) {
	earlier := original.Job.Array
	replacesElements := r.array != nil && !r.onlyFailed
	if replacesElements {
		original.Incomplete = false
		original.Elements = r.array.Waiting
	}
	again, err := original.Again(inv.UID, r.onlyFailed)
	if err != nil || r.array == nil {
		return again, err
	}
	if replacesElements {
		again.Array = new(*r.array)
	}
	again.Array.Limit = r.array.Limit
	if earlier != nil && !r.givesThrottle() {
		again.Array.Limit = earlier.Limit
	}
	return again, nil
}

// givesThrottle reports whether the last --array has one, even of zero.
func (r *rerun) givesThrottle() bool {
	for _, setting := range slices.Backward(r.given) {
		if setting.Name() == "--array" {
			return strings.Contains(setting.Text, "%")
		}
	}
	return false
}

// restoreRequest sets the options as they were before finishRequest made this request of them.
func (r *rerun) restoreRequest(request job.Request) {
	r.request = request
	*r.shape() = *request.Shape()
	r.hasMailType = job.IsWebhook(request.MailUser) // The default has been applied, or was turned down.
	r.keepInvalidDependency = request.Dependency.Keep
	if request.Container != nil {
		r.container = *request.Container
	}
	r.hosts = request.Shape().Nodes
	if request.Shape().Layout.Kind == job.Arbitrary {
		r.hosts = request.Shape().Layout.Hosts
	}
	for _, q := range request.Shape().Resources {
		switch {
		case q.Resource == job.GPUMemory:
			r.resources.gpuMemory = job.Bytes(q.Amount)
			r.resources.gpuMemoryFrom = bySize
		case q.Resource.OfCluster():
			r.resources.licenses = r.resources.licenses.Plus(q)
		default:
			r.resources.counted = r.resources.counted.Plus(q)
		}
	}
}

// finishRerunRequest is finishRequest for a job that keeps its $SLURM_SUBMIT_DIR, to which many scripts change.
// A relative --chdir on the command line still starts from the caller's directory.
func (r *rerun) finishRerunRequest(inv *command.Invocation, submitDir string) error {
	withoutVariables := *inv
	withoutVariables.Environ = nil
	if err := r.finishRequest(&withoutVariables, r.request.Name); err != nil {
		return err
	}
	err := r.checkOutputs(inv)
	r.request.SubmitDir = submitDir
	return err
}

// sayWhatDiffers tells of what the user may not expect of the new job.
func (r *rerun) sayWhatDiffers(inv *command.Invocation, original *api.OriginalJob) {
	if original.ReservationIsOver && !r.isGiven("--reservation") {
		inv.Warnf("reservation %s is over, so the job runs outside it", original.Job.Request.Reservation)
	}
	_, leftOut := original.RequestAgain()
	leftOut = slices.DeleteFunc(leftOut, func(name string) bool { return name == "--reservation" || r.isGiven(name) })
	if len(leftOut) > 0 {
		inv.Hintf("a rerun does not repeat %s", job.JoinWords(leftOut, "or"))
	}
	switch {
	case original.Unfinished == 0:
	case r.onlyFailed:
		inv.Warnf("this runs only what has failed so far, and %s; a later --failed will take these again",
			unfinishedText(original))
	default:
		inv.Warnf("%s, so the two may run at once and write the same files", unfinishedText(original))
	}
}

func unfinishedText(original *api.OriginalJob) string {
	if original.Job.Array == nil {
		return fmt.Sprintf("job %d has not ended", original.Job.ID)
	}
	elements := job.Counted(original.Unfinished, "element")
	return fmt.Sprintf("array %d still has %s to end", original.Job.Array.ID, elements)
}
