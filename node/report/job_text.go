package report

// This file writes the text of `skerry show` for one job.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/job"
)

// unverifiedNote explains the question mark after the exit of a step. See Step.Unverified.
const unverifiedNote = "? Unverified: this is how mpirun's helpers ended. The kernel did not give mpirun's own " +
	"status; that takes a daemon that runs as root outside a container, or Linux 6.15.\n"

// Text returns the report for a terminal or a mail.
func (j Job) Text(p Palette) string {
	var out page
	j.writeHeadline(&out, p)
	j.writeRequest(&out)
	j.writeTimes(&out)
	j.writeUsage(&out)
	if len(j.Steps) > 0 {
		// One table with all the columns would not fit a terminal.
		j.writeStepProgress(&out)
		j.writeStepUsage(&out)
	}
	return out.String()
}

// String gives the exit as Slurm does, with the code before the signal.
func (e Exit) String() string {
	return fmt.Sprintf("%d:%d", e.Code, e.Signal)
}

func (j Job) writeHeadline(out *page, p Palette) {
	fmt.Fprintf(out, "Job %s (%s) of %s: %s",
		j.Label, job.Printable(j.Name), job.Printable(j.User), p.paintState(j.State))
	switch {
	case j.Exit != nil:
		fmt.Fprintf(out, ", exit %s", j.Exit)
	case j.Reason != "":
		fmt.Fprintf(out, " (%s); see `skerry why %s`", j.Reason, j.Label)
	}
	if j.Cause != nil {
		out.WriteString("\n" + job.Printable(j.Cause.Sentence))
	}
	if j.IdleWarning != "" {
		out.WriteString("\n" + j.IdleWarning)
	}
	out.WriteString("\n\n")
}

func (j Job) writeRequest(out *page) {
	out.commandFields(j.SubmitLine, j.Command, j.WorkDir)
	out.field("Image", j.Image)
	out.field("Output", j.Stdout)
	if j.Stderr != j.Stdout {
		out.field("Errors", j.Stderr)
	}
	for _, directive := range j.Unread {
		out.field("Not read", directive)
	}
	out.field("Partition", j.Partition)
	if j.NodeList == "" {
		out.field("Needs", formatAmounts(j.Extent))
	} else {
		out.field("Resources", j.NodeList+": "+formatAmounts(j.Extent))
	}
}

func formatAmounts(extent Extent) string {
	parts := []string{
		job.Counted(extent.Nodes, "node"),
		job.Counted(extent.Tasks, "task"),
		job.Counted(extent.CPUs, "CPU"),
	}
	if extent.GPUs > 0 {
		parts = append(parts, job.Counted(extent.GPUs, "GPU"))
	}
	if extent.GPUMemory > 0 {
		parts = append(parts, job.GPUMemory.Text(int64(extent.GPUMemory)))
	}
	for _, q := range extent.Resources {
		parts = append(parts, q.Resource.Text(q.Amount))
	}
	if extent.Memory > 0 {
		parts = append(parts, extent.Memory.String()+" of memory")
	}
	return strings.Join(parts, ", ")
}

func (j Job) writeTimes(out *page) {
	out.field("Submitted", formatTime(j.Submitted))
	out.field("Expected", formatTime(j.ExpectedStart))
	out.field("Started", formatTime(j.Started))
	out.field("Ended", formatTime(j.Ended))
	if j.Restarts > 0 {
		out.field("Restarts", fmt.Sprint(j.Restarts))
	}
	hasStarted := !j.Started.IsZero()
	hasLimit := j.TimeLimit > 0
	elapsed := formatSeconds(j.Elapsed)
	limit := formatSeconds(j.TimeLimit)
	switch {
	case hasStarted && hasLimit:
		out.field("Time", fmt.Sprintf("%s of %s (%s)", elapsed, limit, formatPercent(j.Elapsed/j.TimeLimit)))
	case hasStarted:
		out.field("Time", elapsed+", with no limit")
	case hasLimit:
		out.field("Time limit", limit)
	}
}

func (j Job) writeUsage(out *page) {
	used := j.Usage
	if used == nil {
		return
	}
	out.field("CPU", fmt.Sprintf("%s efficient: %.2f of %s busy, %s user and %s system",
		formatPercent(j.Efficiency.CPU), used.CPULoad, job.Counted(j.CPUs, "CPU"),
		formatSeconds(used.UserCPU), formatSeconds(used.SystemCPU)))
	out.field("Memory", j.memoryUseText())
	out.field("GPU", j.GPUUseText())
	if j.Advice != nil {
		out.field("Next time", j.Advice.Options)
		out.field("GPU advice", j.Advice.GPU)
	}
}

// memoryUseText is for a job that has its Usage.
func (j Job) memoryUseText() string {
	peak := j.Usage.PeakMemory
	if peak == 0 {
		return "not measured: no sample caught it"
	}
	fullest := slices.MaxFunc(j.Allocs, func(a, b NodeAlloc) int { return cmp.Compare(a.peakMemory(), b.peakMemory()) })
	if fullest.Memory == 0 {
		return fmt.Sprintf("a peak of %s on %s, with no limit", peak, fullest.Node)
	}
	return fmt.Sprintf("%s efficient: a peak of %s of %s on %s",
		formatPercent(j.Efficiency.Memory), peak, fullest.Memory, fullest.Node)
}

// GPUUseText says which cards the job has and what it does with them. It is empty for a job without any.
func (j Job) GPUUseText() string {
	if j.NodeList == "" || j.GPUs == 0 && j.GPUMemory == 0 {
		return ""
	}
	cards := cmp.Or(strings.Join(j.GPUModels, ", "), "of an unknown model")
	available := j.GPUSize
	if j.GPUMemory > 0 {
		available = j.GPUMemory / job.Bytes(j.Nodes)
		cards = fmt.Sprintf("%s of %s", formatPercent(j.GPUShare/float64(j.Nodes)), cards)
	}
	if j.Usage == nil || j.Usage.GPULoad == nil && j.Usage.PeakGPUMemory == 0 {
		return cards + ": not measured"
	}
	text := cards + ": "
	if load := j.Usage.GPULoad; load != nil {
		text += formatPercent(*load) + " load, "
	}
	if j.Usage.PeakGPUMemory == 0 {
		return text + "no memory seen in use"
	}
	text += "a peak of " + j.Usage.PeakGPUMemory.String()
	if available > 0 {
		text += " of " + available.String()
	}
	return text
}

func (a NodeAlloc) peakMemory() job.Bytes {
	if a.Usage == nil {
		return 0
	}
	return a.Usage.PeakMemory
}

// writeStepProgress writes the table of what each step ran, when, and how it ended.
func (j Job) writeStepProgress(out *page) {
	lines := [][]string{{"STEP", "NAME", "STATE", "EXIT", "START", "END", "ELAPSED", "NODELIST", "COMMAND"}}
	for _, s := range j.Steps {
		lines = append(lines, []string{
			s.ID,
			s.Name,
			string(s.State),
			s.exitCell(),
			formatStepTime(s.Started, j.Started),
			formatStepTime(s.Ended, j.Started),
			formatSeconds(s.Elapsed),
			s.NodeList,
			s.commandCell(),
		})
	}
	out.table(lines)
	if slices.ContainsFunc(j.Steps, func(s Step) bool { return s.Unverified }) {
		out.WriteString(unverifiedNote)
	}
}

func (s Step) exitCell() string {
	text := "-"
	if s.Exit != nil {
		text = s.Exit.String()
	}
	if s.Unverified {
		text += "?"
	}
	return text
}

func (s Step) commandCell() string {
	if s.Busiest != "" {
		return "(mostly " + s.Busiest + ")"
	}
	return cmp.Or(job.JoinCommand(s.Command...).Quoted(), "-")
}

// formatStepTime leaves out the date of a time on the day that the job started.
func formatStepTime(t, jobStart time.Time) string {
	if t.IsZero() {
		return "-"
	}
	t = t.Local()
	if t.Format(time.DateOnly) == jobStart.Local().Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format("01-02T15:04:05")
}

// writeStepUsage writes the table of what each step had and what it used.
func (j Job) writeStepUsage(out *page) {
	lines := [][]string{{"STEP", "NODES", "TASKS", "CPUS", "REQMEM", "USERCPU", "SYSCPU", "LOAD", "MAXRSS", "MAXVM"}}
	withGPUs := slices.ContainsFunc(j.Steps, func(s Step) bool { return s.Usage != nil && s.Usage.GPULoad != nil })
	if withGPUs {
		lines[0] = append(lines[0], "GPULOAD", "GPUMEM")
	}
	for _, s := range j.Steps {
		cells := []string{s.ID, fmt.Sprint(s.Nodes), fmt.Sprint(s.Tasks), fmt.Sprint(s.CPUs), formatSize(s.Memory)}
		cells = append(cells, usageCells(s.Usage)...)
		if withGPUs {
			cells = append(cells, gpuCells(s.Usage)...)
		}
		lines = append(lines, cells)
	}
	out.table(lines)
}

func gpuCells(used *Usage) []string {
	if used == nil || used.GPULoad == nil {
		return []string{"-", "-"}
	}
	return []string{formatPercent(*used.GPULoad), formatSize(used.PeakGPUMemory)}
}

// usageCells fills the columns from USERCPU to MAXVM.
func usageCells(used *Usage) []string {
	if used == nil {
		return []string{"-", "-", "-", "-", "-"}
	}
	return []string{
		formatSeconds(used.UserCPU),
		formatSeconds(used.SystemCPU),
		fmt.Sprintf("%.2f", used.CPULoad),
		formatSize(used.PeakMemory),
		formatSize(used.PeakVirtual),
	}
}
