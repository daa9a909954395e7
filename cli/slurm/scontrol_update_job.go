package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/api"
)

// jobChange is an update before it has been fitted to each job.
type jobChange struct {
	api.JobUpdate
	now  time.Time
	name *string // It picks the jobs if no id does, and otherwise renames them.
	// The cluster takes a shape and files whole, so these are applied to each job's own.
	reshape []func(*job.Shape) error
	refile  []func(*job.Files)
}

// changeKey sets a field that is nil while it is to stay as it is.
func changeKey[V any](names string, parse func(string) (V, error), field func(*jobChange) **V) key[jobChange] {
	return key[jobChange]{names, func(c *jobChange, text string) error {
		value, err := parse(text)
		*field(c) = &value
		return err
	}}
}

func jobKeys() []key[jobChange] {
	moment := func(names string, field func(*jobChange) **time.Time) key[jobChange] {
		return key[jobChange]{names, func(c *jobChange, text string) error {
			t, err := ParseTime(text, c.now, false)
			*field(c) = &t
			return err
		}}
	}
	file := func(names string, field func(*job.Files) *string) key[jobChange] {
		return key[jobChange]{names, func(c *jobChange, text string) error {
			c.refile = append(c.refile, func(f *job.Files) { *field(f) = text })
			return checkQuotes(text)
		}}
	}
	return append([]key[jobChange]{
		valueKey("JobId Job", parseSomeJobs, func(c *jobChange) *[]job.Ref { return &c.Filter.Refs }),
		changeKey("JobName Name", asText, func(c *jobChange) **string { return &c.name }),
		{"UserId", func(c *jobChange, text string) error { return addUsers(&c.Filter, text) }},
		changeKey("Comment", asText, func(c *jobChange) **string { return &c.Comment }),
		changeKey("Account", asText, func(c *jobChange) **string { return &c.Account }),
		changeKey("QOS", asText, func(c *jobChange) **string { return &c.QOS }),
		changeKey("WCKey", asText, func(c *jobChange) **string { return &c.WCKey }),
		changeKey("MailUser", asText, func(c *jobChange) **string { return &c.MailUser }),
		changeKey("MailType", parseMailTypes, func(c *jobChange) **[]string { return &c.MailTypes }),
		{"TimeLimit Time", setTimeLimit},
		changeKey("TimeMin", parseBound(parseLimit), func(c *jobChange) **time.Duration { return &c.TimeMin }),
		moment("StartTime EligibleTime Begin", func(c *jobChange) **time.Time { return &c.Begin }),
		moment("Deadline", func(c *jobChange) **time.Time { return &c.Deadline }),
		changeKey("Dependency", job.ParseDependency, func(c *jobChange) **job.Dependency { return &c.Dependency }),
		changeKey("Nice", parseInteger, func(c *jobChange) **int { return &c.Nice }),
		changeKey("Priority", parsePriority, func(c *jobChange) **int64 { return &c.Priority }),
		changeKey("ArrayTaskThrottle", parseAmount, func(c *jobChange) **int { return &c.Throttle }),
		changeKey("Requeue", parseRequeue, func(c *jobChange) **job.Requeue { return &c.Requeue }),
		changeKey("Partition", asList, func(c *jobChange) **[]string { return &c.Partitions }),
		changeKey("ReservationName", asText, func(c *jobChange) **string { return &c.Reservation }),
		changeKey("WorkDir", parseWorkDir, func(c *jobChange) **string { return &c.WorkDir }),
		file("StdIn", func(f *job.Files) *string { return &f.Stdin }),
		file("StdOut", func(f *job.Files) *string { return &f.Stdout }),
		file("StdErr", func(f *job.Files) *string { return &f.Stderr }),
	}, shapeKeys()...)
}

func parseWorkDir(text string) (string, error) {
	dir, err := expandHome(text)
	if err == nil {
		err = checkQuotes(dir)
	}
	if err == nil {
		err = checkUnexpanded(".", dir)
	}
	if err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}

// parseSomeJobs refuses an empty list, after which Name= would pick other jobs rather than rename these.
func parseSomeJobs(text string) ([]job.Ref, error) {
	refs, err := job.ParseRefs(text)
	if err == nil && len(refs) == 0 {
		return nil, errors.New("it names no job; is a shell variable unset?")
	}
	return refs, err
}

func shapeKeys() []key[jobChange] {
	edit := func(names string, set func(*job.Shape, string) error) key[jobChange] {
		return key[jobChange]{names, func(c *jobChange, text string) error {
			c.reshape = append(c.reshape, func(s *job.Shape) error { return set(s, text) })
			return set(&job.Shape{}, text)
		}}
	}
	count := func(names string, field func(*job.Shape) *int) key[jobChange] {
		return edit(names, valueKey(names, parseCount, field).set)
	}
	hosts := func(names string, parse func(string) ([]string, error), field func(*job.Shape) *[]string) key[jobChange] {
		return edit(names, valueKey(names, parse, field).set)
	}
	return []key[jobChange]{
		edit("NumNodes ReqNodes", func(s *job.Shape, text string) (err error) {
			s.MinNodes, s.MaxNodes, err = parseSpan(text)
			return err
		}),
		edit("NumCPUs", setTotalCPUs),
		count("NumTasks ReqProcs", func(s *job.Shape) *int { return &s.Tasks }),
		count("CPUsPerTask", func(s *job.Shape) *int { return &s.CPUsPerTask }),
		count("TasksPerNode", func(s *job.Shape) *int { return &s.TasksPerNode }),
		count("MinCPUsNode", func(s *job.Shape) *int { return &s.MinCPUs }),
		edit("MinMemoryNode", func(s *job.Shape, text string) error { return setMemory(s, &s.MemPerNode, text) }),
		edit("MinMemoryCPU", func(s *job.Shape, text string) error { return setMemory(s, &s.MemPerCPU, text) }),
		edit("Gres TresPerNode", func(s *job.Shape, text string) (err error) {
			s.GPUType, s.GPUsPerNode, err = parseGres(text)
			return err
		}),
		edit("Features", valueKey("", asText, func(s *job.Shape) *string { return &s.Constraint }).set),
		hosts("ReqNodeList NodeList", parseHosts, func(s *job.Shape) *[]string { return &s.Nodes }),
		hosts("ExcNodeList", parseExcluded, func(s *job.Shape) *[]string { return &s.Exclude }),
		count("Switches", func(s *job.Shape) *int { return &s.Switches }),
		edit("OverSubscribe Shared", func(s *job.Shape, text string) error {
			shares, err := parseYes(text)
			s.Exclusive = job.ExclusiveNode
			if shares {
				s.Exclusive = ""
			}
			return err
		}),
	}
}

// setTotalCPUs keeps the tasks and changes the CPUs of each, since a job has no count of CPUs apart from those.
func setTotalCPUs(s *job.Shape, text string) error {
	cpus, _, err := parseSpan(text)
	tasks := cmp.Or(s.Tasks, max(1, s.MinNodes)*max(1, s.TasksPerNode))
	s.CPUsPerTask = (cpus + tasks - 1) / tasks
	return err
}

func setTimeLimit(c *jobChange, text string) error {
	bare := strings.TrimLeft(text, "+-")
	limit, err := parseLimit(bare)
	switch {
	case bare == text:
		c.TimeLimit = &limit
	case limit < 0:
		return fmt.Errorf("%.40q adds no time; write one like +30", text)
	case text[0] == '-':
		c.AddTime = -limit
	default:
		c.AddTime = limit
	}
	return err
}

func parseRequeue(text string) (job.Requeue, error) {
	allowed, err := parseYes(text)
	if allowed {
		return "", err
	}
	return job.RequeueNever, err
}

func (s *control) updateJobs(args []string) error {
	change := jobChange{now: s.now}
	if err := applyKeys(&change, jobKeys(), args); err != nil {
		return err
	}
	switch {
	case len(args) < 2:
		return errors.New("No changes specified; add one such as TimeLimit=30")
	case len(change.Filter.Refs) > 0:
		change.Name = change.name
	case change.name != nil:
		change.Filter.Names = []string{*change.name}
	default:
		return errors.New("say which jobs to update with JobId= or JobName=")
	}
	if change.Throttle == nil { // Only a whole array has one.
		s.narrowToOwnElement(change.Filter.Refs, strings.Join(args, ","))
	}
	updates, err := change.fit(s.call)
	if err != nil {
		return err
	}
	var all api.Changed
	for _, update := range updates {
		changed, err := api.Update.Do(s.ctx, s.client, update)
		if err != nil {
			return inSlurmsWords(err)
		}
		all.Count, all.Failures = all.Count+changed.Count, append(all.Failures, changed.Failures...)
	}
	if all.Count+len(all.Failures) == 0 && len(change.Filter.Names) > 0 {
		return fmt.Errorf("no job of yours is named %.40q", *change.name)
	}
	return s.reportFailures(all)
}

// fit gives the one update or, where it changes a part of the shape or the files, one for each job.
func (c *jobChange) fit(caller *call) ([]api.JobUpdate, error) {
	if len(c.reshape)+len(c.refile) == 0 {
		return []api.JobUpdate{c.JobUpdate}, nil
	}
	list, err := caller.loadJobs(c.Filter)
	if err != nil || len(list.Unknown) > 0 {
		return nil, cmp.Or[error](err, errUnknownJob)
	}
	// Of an array, the elements that have ended are not meant.
	if live := slices.DeleteFunc(slices.Clone(list.Jobs), func(j *job.Job) bool { return j.State.Ended() }); len(live) > 0 {
		list.Jobs = live
	}
	var updates []api.JobUpdate
	for _, j := range list.Jobs {
		update := c.JobUpdate
		update.Filter = api.JobFilter{Refs: []job.Ref{refTo(j)}}
		for _, reshape := range c.reshape {
			update.Shape = &j.Request.Shape
			if err := reshape(update.Shape); err != nil {
				return nil, err
			}
		}
		for _, refile := range c.refile {
			update.Files = &j.Request.Files
			refile(update.Files)
		}
		if err := caller.settleUpdate(&update, j); err != nil {
			return nil, err
		}
		updates = append(updates, update)
	}
	return updates, nil
}

// settleUpdate reads a new shape and new files as sbatch would. They point into j.
func (c *call) settleUpdate(update *api.JobUpdate, j *job.Job) error {
	if update.Shape != nil {
		if err := c.spellShape(update.Shape); err != nil {
			return err
		}
	}
	if update.Files == nil {
		return nil
	}
	if update.WorkDir != nil {
		j.Request.WorkDir = *update.WorkDir
	}
	if err := c.settlePaths(&j.Request); err != nil {
		return err
	}
	script, _, _ := strings.Cut(j.Request.Command, " ")
	return c.checkOutputs(j.Request, j.Array, sourceFile{"the script itself", script})
}
