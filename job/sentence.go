package job

// This file words a Cause for the user. A job's output, srun, mail and `skerry why` all use the same sentence.

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Sentence says on one line what happened to the job or its step, and what to do about it.
func (c *Cause) Sentence(j *Job) string {
	return asSentence(c.describe(j))
}

// describe is the sentence without its capital and its full stop.
func (c *Cause) describe(j *Job) string {
	wholeJob := subject(j, nil)
	jobOrStep := subject(j, c.Step)
	switch c.Kind {
	case ByCancel:
		return jobOrStep + " was cancelled by " + c.userName() + c.detailSuffix()
	case ByRequeue:
		return wholeJob + " was put back in the queue by " + c.userName() + c.detailSuffix()
	case ByPreemption:
		return wholeJob + c.describePreemption()
	case ByTimeLimit:
		return jobOrStep + c.describeTimeLimit(j)
	case ByCPUTime:
		limit := FormatDuration(cmp.Or(c.Time, j.Request.CPUTime))
		return wholeJob + " used up its CPU time of " + limit + "; raise --cpu-time"
	case ByMemory:
		return jobOrStep + " ran out of memory" + c.onNode() + ": " + c.describeMemoryKill(j)
	case ByGPUMemory:
		return wholeJob + " went over its share of a GPU" + c.onNode() + ": " + c.describeGPUMemory()
	case ByIdleGPUs:
		return wholeJob + " was ended because it left its GPUs idle for " + FormatDuration(c.Time) +
			", which is its partition's limit; ask for GPUs only in the jobs that use them"
	case ByNodeSilence:
		return wholeJob + c.describeSilence()
	case ByNodeLoss:
		return wholeJob + " was lost with " + c.theNode() + c.detailSuffix()
	case ByLease:
		return wholeJob + " was killed because " + c.theNode() + " lost touch with the cluster's leader, " +
			"and --requeue lets it run again elsewhere"
	case ByNodeFault:
		return jobOrStep + " could not start because of a fault on " + c.theNode() + c.detailSuffix()
	case ByBadLaunch:
		return jobOrStep + " could not start" + c.onNode() + c.detailSuffix()
	case ByOwnerDeath:
		return jobOrStep + " was ended because " + cmp.Or(c.Detail, "the srun or salloc that started it is gone")
	case ByTask:
		return jobOrStep + c.describeTaskFailure()
	case ByJobEnd:
		return jobOrStep + " was still running when the job ended; end the script with `wait` to let its steps finish"
	case ByDependency:
		return wholeJob + " was cancelled because its dependency can never be met" + c.detailSuffix()
	case ByDeadline:
		return wholeJob + " could not finish by its deadline; move --deadline or lower --time"
	}
	// The kind is from a newer release.
	return fmt.Sprintf("%s was ended (%s)%s", jobOrStep, c.Kind, c.detailSuffix())
}

func (c *Cause) describePreemption() string {
	text := " was preempted"
	if c.Job != 0 {
		text += fmt.Sprintf(" to make room for job %d", c.Job)
	}
	return text + "; use a partition that is not preemptible to avoid that"
}

func (c *Cause) describeTimeLimit(j *Job) string {
	limitOfSrun := c.Step != nil && *c.Step >= 0
	remedy := "raise --time"
	if limitOfSrun {
		remedy = "raise srun's --time"
	} else if j.CutBy != "" {
		remedy = "it had none of its own, and got that one to end as reservation " + j.CutBy + " began"
	} else if j.CutByDeadline() {
		remedy = "its deadline set that limit, so move --deadline"
	}
	return " reached its time limit of " + FormatDuration(cmp.Or(c.Time, j.TimeLimit)) + "; " + remedy
}

func (c *Cause) describeGPUMemory() string {
	used := c.Peak.String()
	share := c.Limit.String()
	if used == share { // The sizes must not read as equal.
		used = fmt.Sprintf("%dM", c.Peak.MiB())
		share = fmt.Sprintf("%dM", c.Limit.MiB())
	}
	text := fmt.Sprintf("it used %s of GPU memory, against a share of %s", used, share)
	if c.Process != "" {
		text += ", and its largest process was " + c.Process
	}
	return text + "; raise --gpu-mem above " + used + ", or ask for a whole card with --gpus=1"
}

func (c *Cause) describeSilence() string {
	text := " was given up because " + c.theNode() + " went silent"
	if c.Time > 0 {
		text += " for " + FormatDuration(c.Time)
	}
	return text + "; submit with --requeue to have it run again elsewhere"
}

func (c *Cause) describeTaskFailure() string {
	text := " was ended because a task failed" + c.onNode() + c.detailSuffix()
	if c.Exit != nil && c.Detail == "" {
		text += fmt.Sprintf(" with status %d", c.Exit.Status())
	}
	return text
}

// userName names who gave the command, by id if the name is not known.
func (c *Cause) userName() string {
	return cmp.Or(c.By, "uid "+strconv.FormatUint(uint64(c.ByUID), 10))
}

// theNode is "node n1", or "its node" if the cause names none.
func (c *Cause) theNode() string {
	if c.Node == "" {
		return "its node"
	}
	return "node " + c.Node
}

// onNode is " on n1", or nothing if the cause names no node.
func (c *Cause) onNode() string {
	if c.Node == "" {
		return ""
	}
	return " on " + c.Node
}

// detailSuffix is a colon and the Detail, or nothing if there is none.
func (c *Cause) detailSuffix() string {
	if c.Detail == "" {
		return ""
	}
	return ": " + strings.TrimRight(c.Detail, ". \n")
}

// subject names a step of a job, or the whole job if the step is nil.
func subject(j *Job, step *StepID) string {
	switch {
	case step == nil:
		return "job " + j.Label()
	case *step == BatchStep:
		return "the batch script of job " + j.Label()
	}
	return "step " + step.String() + " of job " + j.Label()
}

// asSentence adds a capital and a full stop. It also replaces control characters with spaces, because names and
// details are users' text, and the sentence goes to terminals and into mail.
func asSentence(text string) string {
	sentence := strings.ToUpper(text[:1]) + text[1:] + "."
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, sentence)
}
