package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"skerry/job"
)

// sheet is a page of labelled lines and tables. It makes every cell printable.
type sheet struct {
	strings.Builder
}

// field leaves out a line that has nothing to say.
func (s *sheet) field(label, text string) {
	if text != "" {
		fmt.Fprintf(s, "%-11s %s\n", label, job.Printable(text))
	}
}

func (s *sheet) table(rows [][]string) {
	s.WriteString("\n")
	w := tabwriter.NewWriter(s, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		for i := range cells {
			cells[i] = job.Printable(cells[i])
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush() // A Builder takes everything.
}

func (p Palette) state(s job.State) string {
	switch {
	case s == job.Completed || s == job.Running:
		return p.paint(green, string(s))
	case s.Ended():
		return p.paint(red, string(s))
	}
	return p.paint(yellow, string(s))
}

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
	parts := []string{counted(e.Nodes, "node"), counted(e.Tasks, "task"), counted(e.CPUs, "CPU")}
	if e.GPUs > 0 {
		parts = append(parts, counted(e.GPUs, "GPU"))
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
		percent(j.Efficiency.CPU), u.CPULoad, counted(j.CPUs, "CPU"), length(u.UserCPU), length(u.SystemCPU)))
	fullest := slices.MaxFunc(j.Shares, func(a, b Share) int { return cmp.Compare(a.peak(), b.peak()) })
	s.field("Memory", fmt.Sprintf("%s efficient: a peak of %s of %s on %s", percent(j.Efficiency.Memory), u.PeakMemory, fullest.Memory, fullest.Node))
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
		exit, figures := "-", []string{"-", "-", "-", "-", "-"}
		if step.Exit != nil {
			exit = step.Exit.String()
		}
		if step.Unverified {
			exit, unverified = exit+"?", true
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
	if s.table(ran); unverified {
		s.WriteString("? Unverified: this is how mpirun's helpers ended. The kernel did not give mpirun's own status; that takes Linux 6.15.\n")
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

// Text is the summary for a terminal or a mail.
func (a Array) Text(p Palette) string {
	var s sheet
	fmt.Fprintf(&s, "Array %d (%s) of %s: %s\n\n", a.ID, job.Printable(a.Name), job.Printable(a.User), counted(a.Elements, "element"))
	s.field("Command", cmp.Or(a.SubmitLine, a.Command))
	s.field("Directory", a.WorkDir)
	if a.Elapsed != nil {
		s.field("Time", a.Elapsed.text(length))
		s.field("Peak memory", a.PeakMemory.text(func(b float64) string { return job.Bytes(b).String() }))
		s.field("Efficiency", fmt.Sprintf("%s of the CPUs, %s of the memory", percent(a.Efficiency.CPU), percent(a.Efficiency.Memory)))
	}
	if a.Advice != nil {
		s.field("Next time", a.Advice.Options)
	}
	if a.Failed != "" {
		s.field("Run again", "--array="+a.Failed)
	}
	for _, g := range a.States {
		fmt.Fprintf(&s, "\n%d %s: %s", g.Count, p.state(g.State), g.Indexes)
		if g.Example != nil {
			s.WriteString("\n  " + job.Printable(g.Example.Sentence))
		}
	}
	return s.String() + "\n"
}

func (s Spread) text(format func(float64) string) string {
	return fmt.Sprintf("%s to %s, median %s", format(s.Min), format(s.Max), format(s.Median))
}

func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

func length(seconds float64) string {
	if seconds < 60 {
		return fmt.Sprintf("%.2fs", seconds)
	}
	return job.FormatDuration(time.Duration(seconds * float64(time.Second)))
}

func size(b job.Bytes) string {
	if b == 0 {
		return "-"
	}
	return b.String()
}

func percent(fraction float64) string { return fmt.Sprintf("%.0f%%", 100*fraction) }
