package leader

import (
	"cmp"
	"slices"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/state"
	"skerry/topology"
)

// checkSubmission holds a request to its limits. The commands check too, but any program can call.
func checkSubmission(s *api.Submission, by state.Caller) *api.Error {
	switch {
	case s.Request.Batch && !s.TestOnly && (s.Program == nil || s.Program.Script == ""):
		return invalid("a batch job needs a script")
	case !s.Request.Batch && s.Array != nil:
		return invalid("only sbatch can submit an array")
	case s.Request.Nice < 0 && !by.Admin:
		return api.Errorf(api.Denied, "Access/permission denied: only an admin may give a negative --nice")
	case s.Array != nil && (len(s.Array.Waiting) == 0 || s.Array.Limit < 0):
		return invalid("an array needs elements")
	case s.Array != nil:
		waiting, err := s.Array.Waiting.Normalized() // An older sbatch writes strides out.
		if err != nil {
			return invalid("%v", err)
		}
		s.Array.Waiting = waiting
		s.Array.ID = 0 // It would make the job part of another's array to the checks that follow.
		s.Array.Min, s.Array.Max = s.Array.Waiting[0].First, s.Array.Waiting[len(s.Array.Waiting)-1].Last
	}
	if size := wire.Size(s.Program); size > maxStepBytes-protocol.MessageBudget {
		return invalid("the script, arguments and environment take %d bytes together, which is too many to send; shorten one", size)
	}
	return cmp.Or(checkRequest(&s.Request), checkProgram(s.Program))
}

func checkRequest(r *job.Request) *api.Error {
	texts := slices.Concat(r.Partitions, r.MailTypes, []string{
		r.Name, r.Reservation, r.Account, r.QOS, r.WCKey, r.Comment, r.MailUser, r.WorkDir, r.SubmitDir, r.SubmitHost,
		r.Files.Stdin, r.Files.Stdout, r.Files.Stderr, string(r.Requeue),
	})
	if err := cmp.Or(checkTexts(texts...), checkShape(&r.Shape), checkTimes(r.Begin, r.Deadline)); err != nil {
		return err
	}
	// These two are only shown, and a --wrap can be as long as a script.
	r.Command, r.SubmitLine = truncate(r.Command), truncate(r.SubmitLine)
	r.Unread = slices.Clone(r.Unread[:min(len(r.Unread), maxUnread)])
	for i, line := range r.Unread {
		r.Unread[i] = line[:min(len(line), maxUnreadBytes)]
	}
	if len(r.Partitions)+len(r.MailTypes) > maxNames || len(r.Dependency.Conditions) > job.MaxConditions {
		return invalid("the request names more than %d partitions or %d dependencies", maxNames, job.MaxConditions)
	}
	for i := range r.Dependency.Conditions {
		c := &r.Dependency.Conditions[i]
		c.Status = ""
		if c.On.Indexes.Check() != nil {
			return invalid("a dependency names impossible array indexes")
		}
		if err := checkTexts(string(c.Kind)); err != nil {
			return err
		}
	}
	return nil
}

const (
	maxNames                  = 256
	maxUnread, maxUnreadBytes = 20, 200
	maxRlimits                = 64
)

func truncate[T ~string](text T) T { return text[:min(len(text), job.MaxText)] }

func checkTexts(texts ...string) *api.Error {
	for _, text := range texts {
		if len(text) > job.MaxText {
			return invalid("%.30q... has %d bytes, and a name, comment or path may have %d", text, len(text), job.MaxText)
		}
	}
	return nil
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
		return invalid("a list of nodes may have at most %d names", topology.MaxHosts)
	}
	return cmp.Or(
		checkTexts(s.Constraint, s.GPUType, string(s.Exclusive), string(s.Layout.Kind)),
		checkTexts(s.Nodes...), checkTexts(s.Exclude...), checkTexts(s.Layout.Hosts...),
	)
}

func checkProgram(p *job.Program) *api.Error {
	switch {
	case p == nil:
	case len(p.Rlimits) > maxRlimits:
		return invalid("a program may have at most %d ulimits", maxRlimits)
	case len(p.Script) > job.MaxScript:
		return invalid("the script has %d bytes, over the limit of %d; keep data in a file of its own", len(p.Script), job.MaxScript)
	case sizeOf(p)-len(p.Script) > job.MaxEnvironment:
		return invalid("the environment and arguments take %d bytes, over the limit of %d; unset large variables, or use --export", sizeOf(p)-len(p.Script), job.MaxEnvironment)
	}
	return nil
}

// sizeOf is the bytes that a program's limits count.
func sizeOf(p *job.Program) int {
	size := len(p.Script) + len(p.Env)
	for _, argv := range append(slices.Clip(p.RankArgv), p.Argv) {
		for _, word := range argv {
			size += len(word) + 1
		}
	}
	return size
}

// checkTimes keeps to the years that leave room for any time limit, in every format that times are printed in.
func checkTimes(times ...time.Time) *api.Error {
	const firstYear, lastYear = 1970, 9000
	for _, t := range times {
		_, offset := t.Zone()
		if year := t.Year(); !t.IsZero() && (year < firstYear || year > lastYear || max(offset, -offset) >= 24*60*60) {
			return invalid("a time must lie in the years %d to %d, in a zone of this world; one is in %d", firstYear, lastYear, year)
		}
	}
	return nil
}

func checkStep(n *api.NewStep) *api.Error {
	r := &n.Request
	texts := []string{r.Name, r.Options.WorkDir, r.Options.CPUBind, r.Options.Files.Stdin, r.Options.Files.Stdout, r.Options.Files.Stderr}
	if r.Launcher != nil {
		texts = append(texts, r.Launcher.Program)
	}
	if len(n.Program.Argv) == 0 && len(n.Program.RankArgv) == 0 || n.Program.Script != "" {
		return invalid("a step needs a command")
	}
	return cmp.Or(checkTexts(texts...), checkShape(&r.Shape), checkProgram(&n.Program))
}
