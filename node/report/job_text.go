package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/job"
)

// Text is the report for a terminal or a mail.
func (j Job) Text(p Palette) string {
	var s sheet
	fmt.Fprintf(&s, "Job %s (%s) of %s: %s", j.Label, job.Printable(j.Name), job.Printable(j.User), p.state(j.State))
	switch {
	case j.Exit != nil:
		fmt.Fprintf(&s, ", exit %s", j.Exit)
	case j.Reason != "":
		fmt.Fprintf(&s, " (%s); see `skerry why %s`", j.Reason, j.Label)
	}
	if j.Cause != nil {
		s.WriteString("\n" + job.Printable(j.Cause.Sentence))
	}
	s.WriteString("\n\n")
	s.field("Command", cmp.Or(j.SubmitLine, j.Command))
	s.field("Directory", j.WorkDir)
	s.field("Output", j.Stdout)
	if j.Stderr != j.Stdout {
		s.field("Errors", j.Stderr)
	}
	for _, line := range j.Unread {
		s.field("Not read", line)
	}
	s.field("Partition", j.Partition)
	if j.NodeList == "" {
		s.field("Needs", j.amounts())
	} else {
		s.field("Resources", j.NodeList+": "+j.amounts())
	}
	j.writeTimes(&s)
	j.writeUsage(&s)
	j.writeSteps(&s)
	return s.String()
}

func (e Exit) String() string { return fmt.Sprintf("%d:%d", e.Code, e.Signal) }

func (e Extent) amounts() string {
	parts := []string{job.Counted(e.Nodes, "node"), job.Counted(e.Tasks, "task"), job.Counted(e.CPUs, "CPU")}
	if e.GPUs > 0 {
		parts = append(parts, job.Counted(e.GPUs, "GPU"))
	}
	if e.Memory > 0 {
		parts = append(parts, e.Memory.String()+" of memory")
	}
	return strings.Join(parts, ", ")
}

func (j Job) writeTimes(s *sheet) {
	s.field("Submitted", moment(j.Submitted))
	s.field("Expected", moment(j.ExpectedStart))
	s.field("Started", moment(j.Started))
	s.field("Ended", moment(j.Ended))
	if j.Restarts > 0 {
		s.field("Restarts", fmt.Sprint(j.Restarts))
	}
	switch {
	case j.Started.IsZero() && j.TimeLimit > 0:
		s.field("Time limit", length(j.TimeLimit))
	case j.TimeLimit > 0:
		s.field("Time", fmt.Sprintf("%s of %s (%s)", length(j.Elapsed), length(j.TimeLimit), percent(j.Elapsed/j.TimeLimit)))
	case !j.Started.IsZero():
		s.field("Time", length(j.Elapsed)+", with no limit")
	}
}

func (j Job) writeUsage(s *sheet) {
	u := j.Usage
	if u == nil {
		return
	}
	s.field("CPU", fmt.Sprintf("%s efficient: %.2f of %s busy, %s user and %s system",
		percent(j.Efficiency.CPU), u.CPULoad, job.Counted(j.CPUs, "CPU"), length(u.UserCPU), length(u.SystemCPU)))
	if u.PeakMemory == 0 {
		s.field("Memory", "not measured: no sample caught it")
	} else {
		fullest := slices.MaxFunc(j.Shares, func(a, b Share) int { return cmp.Compare(a.peak(), b.peak()) })
		s.field("Memory", fmt.Sprintf("%s efficient: a peak of %s of %s on %s", percent(j.Efficiency.Memory), u.PeakMemory, fullest.Memory, fullest.Node))
	}
	if j.Advice != nil {
		s.field("Next time", j.Advice.Options)
	}
}

func (s Share) peak() job.Bytes {
	if s.Usage == nil {
		return 0
	}
	return s.Usage.PeakMemory
}

// writeSteps makes two tables, what ran and what it used, because one would not fit a terminal.
func (j Job) writeSteps(s *sheet) {
	if len(j.Steps) == 0 {
		return
	}
	ran := [][]string{{"STEP", "NAME", "STATE", "EXIT", "START", "END", "ELAPSED", "NODELIST", "COMMAND"}}
	used := [][]string{{"STEP", "NODES", "TASKS", "CPUS", "REQMEM", "USERCPU", "SYSCPU", "LOAD", "MAXRSS", "MAXVM"}}
	unverified := false
	for _, step := range j.Steps {
		exit := "-"
		figures := []string{"-", "-", "-", "-", "-"}
		if step.Exit != nil {
			exit = step.Exit.String()
		}
		if step.Unverified {
			exit = exit + "?"
			unverified = true
		}
		command := job.JoinCommand(step.Command...).Quoted()
		if step.Busiest != "" {
			command = "(mostly " + step.Busiest + ")"
		}
		if u := step.Usage; u != nil {
			figures = []string{length(u.UserCPU), length(u.SystemCPU), fmt.Sprintf("%.2f", u.CPULoad), size(u.PeakMemory), size(u.PeakVirtual)}
		}
		ran = append(ran, []string{
			step.ID, step.Name, string(step.State), exit, j.clock(step.Started), j.clock(step.Ended), length(step.Elapsed),
			step.NodeList, cmp.Or(command, "-"),
		})
		used = append(used, append([]string{step.ID, fmt.Sprint(step.Nodes), fmt.Sprint(step.Tasks), fmt.Sprint(step.CPUs), size(step.Memory)}, figures...))
	}
	s.table(ran)
	if unverified {
		s.WriteString("? Unverified: this is how mpirun's helpers ended. The kernel did not give mpirun's own status; that takes a daemon that runs as root outside a container, or Linux 6.15.\n")
	}
	s.table(used)
}

// clock leaves out the date on the day that the job started.
func (j Job) clock(t time.Time) string {
	if day, rest, _ := strings.Cut(moment(t), " "); t.IsZero() || strings.HasPrefix(moment(j.Started), day) {
		return cmp.Or(rest, "-")
	}
	return t.Local().Format("01-02T15:04:05")
}
