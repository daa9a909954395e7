package page

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"skerry/job"
	"skerry/node/report"
	"skerry/node/web/chart"
	"skerry/topology"
)

const (
	// maxSteps is how many steps a page lists.
	maxSteps = 100
	// maxCurves is as many curves as the style sheet has colours for.
	maxCurves = 6
)

// Job is the page of one job or element.
type Job struct {
	Row
	Why Why
	// Account is empty for a visitor.
	Account  string
	Steps    []Step
	Unlisted int
	Plots    []chart.Plot
	// Own is nil unless the job's owner is looking.
	Own *Own
}

// Why is the sentences of `skerry why`.
type Why struct {
	Lines []Text
	// FullHref leads to the rest of them, if some were left out.
	FullHref string
}

// Step is one with links to its nodes.
type Step struct {
	report.Step
	Where Text
}

// Own is what only the owner of a job or an array gets.
type Own struct {
	Actions []Action
	Script  File
	Outputs []File
}

// File is a text, or why there is none.
type File struct {
	Title   string
	Path    string
	Text    string
	IsCut   bool
	Problem string
	// Href is where all of it can be had.
	Href string
}

// Action is a button that posts to Href. If it has a Question, that is asked first.
type Action struct {
	Label    string
	Href     string
	Question string
}

func (j *Job) heading() heading {
	return heading{Title: "Job " + j.Label + " " + job.Printable(j.Name), Section: "jobs", template: "job.html"}
}

// NewJob takes the reports of `skerry show` and `skerry why`.
func NewJob(c *Cluster, j report.Job, why report.Why) *Job {
	page := &Job{Row: c.newRow(j), Plots: plotsOf(&j)}
	lines := slices.Clone(why.Lines)
	isRunningLine := func(line string) bool { return strings.HasPrefix(line, "Job "+j.Label+" is running on ") }
	if i := slices.IndexFunc(lines, isRunningLine); i >= 0 && len(c.lostNodes(&j)) > 0 {
		lines[i] = fmt.Sprintf("Job %s started on %s, but nothing is heard from %s, so it may have stopped.",
			j.Label, j.NodeList, topology.Compress(c.lostNodes(&j)))
	}
	page.Why = c.linkLines(lines)
	for _, step := range listedSteps(j.Steps) {
		page.Steps = append(page.Steps, Step{Step: step, Where: c.link(step.NodeList)})
	}
	page.Unlisted = len(j.Steps) - len(page.Steps)
	return page
}

func (c *Cluster) linkLines(lines []string) (why Why) {
	for _, line := range lines {
		why.Lines = append(why.Lines, c.link(line))
	}
	return why
}

// TimeBar is the part of its time limit that the job has used.
func (j *Job) TimeBar() Bar { return barOf(j.Elapsed, j.TimeLimit) }

// listedSteps keeps the steps that failed or still run before any other, and otherwise the latest.
func listedSteps(steps []report.Step) []report.Step {
	if len(steps) <= maxSteps {
		return steps
	}
	urgency := func(i int) int {
		return slices.Index([]string{"busy", "bad"}, toneOf(steps[i].State))
	}
	indexes := make([]int, len(steps))
	for i := range indexes {
		indexes[i] = i
	}
	slices.SortFunc(indexes, func(a, b int) int { return cmp.Or(cmp.Compare(urgency(b), urgency(a)), b-a) })
	var listed []report.Step
	for _, i := range slices.Sorted(slices.Values(indexes[:maxSteps])) {
		listed = append(listed, steps[i])
	}
	return listed
}

// plotsOf plots the nodes on which the job used the most memory. It returns nil if no node has samples.
func plotsOf(j *report.Job) []chart.Plot {
	allocs := slices.DeleteFunc(slices.Clone(j.Allocs), func(alloc report.NodeAlloc) bool {
		return len(alloc.Samples) == 0 || alloc.Usage == nil
	})
	if len(allocs) == 0 {
		return nil
	}
	slices.SortStableFunc(allocs, func(a, b report.NodeAlloc) int {
		return cmp.Compare(b.Usage.PeakMemory, a.Usage.PeakMemory)
	})
	var memories, cpus []chart.Series
	for _, alloc := range allocs[:min(len(allocs), maxCurves)] {
		memory := chart.Series{Name: alloc.Node, Limit: float64(alloc.Memory)}
		cpu := chart.Series{Name: alloc.Node, Limit: float64(alloc.CPUs)}
		for _, sample := range alloc.Samples {
			memory.Levels = append(memory.Levels, chart.Level{Until: sample.At, Amount: float64(sample.Memory)})
			cpu.Levels = append(cpu.Levels, chart.Level{Until: sample.At, Amount: sample.CPULoad})
		}
		memories = append(memories, memory)
		cpus = append(cpus, cpu)
	}
	return []chart.Plot{chart.NewPlot("Memory", memories, formatBytes), chart.NewPlot("Busy CPUs", cpus, formatAmount)}
}

// Standing is what decides which actions a job or an array has.
type Standing struct {
	Ref     job.Ref
	IsBatch bool
	IsHeld  bool
	// States counts its elements, or has the one state of a job.
	States map[job.State]int
}

// ActionsFor lists what the owner can do.
func ActionsFor(s Standing) []Action {
	const ofRerun = " It gets the same script, options and directory, " +
		"but only a login's basic variables, and not those of the shell that submitted it."
	var unfinished, failed, all int
	for state, count := range s.States {
		all += count
		if !state.Ended() {
			unfinished += count
		} else if state != job.Completed {
			failed += count
		}
	}
	var actions []Action
	add := func(label, verb, question string) {
		href := Path(s.Ref) + "/" + verb
		actions = append(actions, Action{Label: label, Href: href, Question: question})
	}
	switch {
	case s.States[job.Pending] > 0 && s.IsHeld:
		add("Release", "release", "")
	case s.States[job.Pending] > 0:
		add("Hold", "hold", "")
	}
	switch {
	case unfinished > 0 && all > 1:
		add("Cancel", "cancel", "End "+job.Counted(unfinished, "element")+" now?")
	case unfinished > 0:
		add("Cancel", "cancel", "End this job now?")
	}
	if s.IsBatch && failed > 0 && all > 1 {
		add("Rerun what failed", "rerun-failed", "Submit "+job.Counted(failed, "element")+" again?"+ofRerun)
	}
	if s.IsBatch && unfinished == 0 {
		add("Rerun", "rerun", "Submit it again?"+ofRerun)
	}
	return actions
}
