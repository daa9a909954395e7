package job

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode"

	"golang.org/x/sys/unix"

	"skerry/topology"
)

// Sentence says on one line what happened to j or its step, and what to do about it.
func (c *Cause) Sentence(j *Job) string {
	whole := subject(j, nil)
	part := subject(j, c.Step)
	node := "its node"
	on := ""
	if c.Node != "" {
		node = "node " + c.Node
		on = " on " + c.Node
	}
	detail := ""
	if c.Detail != "" {
		detail = ": " + strings.TrimRight(c.Detail, ". \n")
	}
	by := cmp.Or(c.By, "uid "+strconv.FormatUint(uint64(c.ByUID), 10))

	var s string
	switch c.Kind {
	case ByCancel:
		s = part + " was cancelled by " + by + detail
	case ByRequeue:
		s = whole + " was put back in the queue by " + by + detail
	case ByPreemption:
		s = whole + " was preempted"
		if c.Job != 0 {
			s += fmt.Sprintf(" to make room for job %d", c.Job)
		}
		s += "; use a partition that is not preemptible to avoid that"
	case ByTimeLimit:
		remedy := "raise --time"
		if c.Step != nil && *c.Step >= 0 {
			remedy = "raise srun's --time"
		} else if j.CutByDeadline() {
			remedy = "its deadline set that limit, so move --deadline"
		}
		s = fmt.Sprintf("%s reached its time limit of %s; %s", part, FormatDuration(cmp.Or(c.Time, j.TimeLimit)), remedy)
	case ByCPUTime:
		s = fmt.Sprintf("%s used up its CPU time of %s; raise --cpu-time", whole, FormatDuration(cmp.Or(c.Time, j.Request.CPUTime)))
	case ByMemory:
		s = part + " ran out of memory" + on + c.memoryDetail(j)
	case ByNodeSilence:
		s = whole + " was given up because " + node + " went silent"
		if c.Time > 0 {
			s += " for " + FormatDuration(c.Time)
		}
		s += "; submit with --requeue to have it run again elsewhere"
	case ByNodeLoss:
		s = whole + " was lost with " + node + detail
	case ByLease:
		s = whole + " was killed because " + node + " lost touch with the cluster's leader, and --requeue lets it run again elsewhere"
	case ByNodeFault:
		s = part + " could not start because of a fault on " + node + detail
	case ByBadLaunch:
		s = part + " could not start" + on + detail
	case ByOwnerDeath:
		s = part + " was ended because " + cmp.Or(c.Detail, "the srun or salloc that started it is gone")
	case ByTask:
		s = part + " was ended because a task failed" + on + detail
		if c.Exit != nil && c.Detail == "" {
			s += fmt.Sprintf(" with status %d", c.Exit.Status())
		}
	case ByJobEnd:
		s = part + " was still running when the job ended; end the script with `wait` to let its steps finish"
	case ByDependency:
		s = whole + " was cancelled because its dependency can never be met" + detail
	case ByDeadline:
		s = whole + " could not finish by its deadline; move --deadline or lower --time"
	default: // From a newer release.
		s = fmt.Sprintf("%s was ended (%s)%s", part, c.Kind, detail)
	}
	return asSentence(s)
}

// CutByDeadline reports a run whose time limit is less than it asked for, and ends at its deadline.
func (j *Job) CutByDeadline() bool {
	const rounding = 2 * time.Second // The limit is in whole seconds, and was set just before the start.
	r := &j.Request
	spare := r.Deadline.Sub(j.Started.Add(j.TimeLimit))
	return !r.Deadline.IsZero() && j.TimeLimit != r.TimeLimit && spare.Abs() < rounding
}

func subject(j *Job, step *StepID) string {
	switch {
	case step == nil:
		return "job " + j.Label()
	case *step == BatchStep:
		return "the batch script of job " + j.Label()
	}
	return "step " + step.String() + " of job " + j.Label()
}

// Sentence says how the program of j or its step ended, when skerry had no part in that.
func (e Exit) Sentence(j *Job, step *StepID) string {
	if e.Signal != 0 {
		return asSentence(subject(j, step) + " was killed by " + signalText(e.Signal))
	}
	s := subject(j, step) + " exited with status " + strconv.Itoa(e.Code)
	if meaning := shellMeaning(e.Code); meaning != "" {
		s += ", which a shell gives when a program " + meaning
	}
	return asSentence(s)
}

// Unplanned reports an exit that a program is unlikely to have chosen, and so has not explained itself.
func (e Exit) Unplanned() bool { return e.Signal != 0 || shellMeaning(e.Code) != "" }

// These are the exit statuses that a shell gives for a program of its own accord.
const notRunnable, notFound, bySignal = 126, 127, 128

// LacksProgram reports the exit of a shell that could not find or run a program.
func (e Exit) LacksProgram() bool { return e.Code == notFound || e.Code == notRunnable }

func shellMeaning(status int) string {
	switch {
	case status == notFound:
		return "is not found; check its name and PATH"
	case status == notRunnable:
		return "cannot be run; check its permissions"
	case status > bySignal && unix.SignalName(syscall.Signal(status-bySignal)) != "":
		return "is killed by " + signalText(status-bySignal)
	}
	return ""
}

func signalText(number int) string {
	signal := syscall.Signal(number)
	if name := unix.SignalName(signal); name != "" {
		return fmt.Sprintf("signal %d (%s, %s)", number, name, signal)
	}
	return fmt.Sprintf("signal %d", number)
}

func asSentence(s string) string {
	// Names and details are users' text, and this goes to terminals and mail.
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, strings.ToUpper(s[:1])+s[1:]+".")
}

// nodeWasFull reports a kill for a limit above the job's. Older releases did not record that, so in their causes a
// peak well short of the limit stands for it.
func (c *Cause) nodeWasFull() bool {
	return c.NodeFull || c.Limit == 0 || c.Peak > 0 && c.Peak < c.Limit/2
}

// hadWholeNode reports a kill at a limit that is all the node offers, which no flag can raise.
func (c *Cause) hadWholeNode(j *Job) bool {
	share := j.Allocation.On(c.Node)
	shape := &j.Request.Shape
	return !c.StepLimit && (shape.AllMemory || shape.Exclusive == ExclusiveNode && share != nil && (share.Asked == nil || c.Limit > share.Asked.Memory))
}

// WantsMoreMemory reports a kill that asking for more memory for j would have avoided. It accepts nil.
func (c *Cause) WantsMoreMemory(j *Job) bool {
	return c != nil && c.Kind == ByMemory && !c.StepLimit && !c.nodeWasFull() && !c.hadWholeNode(j)
}

func (c *Cause) memoryDetail(j *Job) string {
	victim := cmp.Or(c.Process, "a process")
	peak := ""
	if c.Peak > 0 {
		peak = " at a peak of " + c.Peak.String()
	}
	if c.nodeWasFull() {
		return fmt.Sprintf(": %s was killed%s because the node itself had none left; "+
			"run the job again, and have an admin set the node's memory to what it can really give", victim, peak)
	}
	if c.hadWholeNode(j) {
		return fmt.Sprintf(": %s was killed%s, against the %s that the node offers; use a larger node, or more nodes", victim, peak, c.Limit)
	}
	owner := "job"
	flag := "--mem"
	asked := c.Limit
	switch shape := &j.Request.Shape; {
	case c.StepLimit:
		owner = "step"
		flag = "srun's --mem"
	case shape.MemPerCPU > 0:
		flag = "--mem-per-cpu"
		asked = shape.MemPerCPU
	case shape.MemPerGPU > 0:
		flag = "--mem-per-gpu"
		asked = shape.MemPerGPU
	}
	return fmt.Sprintf(": %s was killed%s, against the %s's limit of %s; raise %s above %s",
		victim, peak, owner, c.Limit, flag, max(asked, topology.MiB))
}
