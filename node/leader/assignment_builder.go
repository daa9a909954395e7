package leader

import (
	"cmp"
	"slices"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/protocol"
	"skerry/node/state"
)

// This file derives one message's assignments from the state, and decides which parts of them fit in it.

// assignmentBuilder gathers the assignments of one message, and counts their encoded bytes.
type assignmentBuilder struct {
	state     *state.State
	now       time.Time
	node      string
	delivered map[job.ID]deliveredRun
	// texts follows the node's cache through the message. It is nil for a node that has none.
	texts      *protocol.TextCache
	bulkTurnOf job.ID

	assignments []protocol.Assignment
	// size counts all bytes, and payload those of the jobs and steps that the node lacks.
	size        int
	payload     int
	carriesBulk bool
	// piece is set if the turn was spent on a piece of a long text.
	piece *protocol.TextPiece
}

// leftOut is what a message lacks of one job.
type leftOut struct {
	// unexamined says that the message was full before all steps had been looked at.
	unexamined bool
	// bulkyBytes is the size of the first part that has to wait for a turn, or zero.
	bulkyBytes int
}

func (b *assignmentBuilder) full() bool {
	return b.size >= protocol.MessageBudget || b.bulkTurnOf == noBulkTurn && b.payload >= bulkyBytes
}

// takePayload counts a job or a step into the message, unless it is bulky and has to wait for a turn.
// A turn always carries one bulky part of its own job, however large, and others while they fit.
func (b *assignmentBuilder) takePayload(id job.ID, bytes int) bool {
	if bytes >= bulkyBytes {
		fits := b.bulkTurnOf != noBulkTurn && b.size+bytes <= bulkWindow
		if !b.hasRightOfWay(id) && !fits {
			return false
		}
		b.carriesBulk = true
	}
	b.size += bytes
	b.payload += bytes
	return true
}

// hasRightOfWay reports whether it is the job's turn, and the job has not used it yet.
func (b *assignmentBuilder) hasRightOfWay(id job.ID) bool {
	return id == b.bulkTurnOf && !b.carriesBulk
}

// addJob adds the assignment for one job, unless the job itself is too bulky. The steps that are left out are listed
// in its Later.
func (b *assignmentBuilder) addJob(id job.ID) (left leftOut) {
	j := b.state.Job(id)
	assignment := b.buildHeader(id, j)
	bytes := wire.Size(assignment)
	if assignment.Job == nil {
		b.size += bytes
	} else if !b.takePayload(id, bytes) {
		return leftOut{bulkyBytes: bytes}
	}
	if assignment.Booked {
		left = b.addSteps(&assignment, j)
	}
	if len(assignment.Later) > 0 {
		assignment.Signals = nil // A signal must not overtake the start of its step.
	}
	b.assignments = append(b.assignments, assignment)
	return left
}

// buildHeader makes all of an assignment but its steps. The job is nil if it has left the state.
func (b *assignmentBuilder) buildHeader(id job.ID, j *job.Job) protocol.Assignment {
	if j == nil {
		return protocol.Assignment{Run: job.Run{Job: id}}
	}
	assignment := protocol.Assignment{Run: j.Run()}
	for _, process := range state.Watched(j) {
		if process.Node == b.node {
			assignment.Watch = append(assignment.Watch, process)
		}
	}
	if alloc := j.Allocation.On(b.node); alloc == nil || alloc.Released {
		return assignment
	}
	assignment.Booked = true
	assignment.Elapsed = j.Elapsed(b.now)
	assignment.Control = controlOf(j, b.state.Settings.Policy.PreemptGrace)
	assignment.Created = state.StepsCreated(j)
	assignment.Signals = b.state.SignalsFor(id, b.node)
	if run, found := b.delivered[id]; !found || run.attempt != j.Attempt {
		assignment.Job = forLaunch(j, b.node)
	}
	return assignment
}

// addSteps lists the steps that should run on the node. Those that it lacks come with their programs, while they fit.
func (b *assignmentBuilder) addSteps(assignment *protocol.Assignment, j *job.Job) (left leftOut) {
	delivered := map[job.StepID]bool{}
	if nodeHasJob := assignment.Job == nil; nodeHasJob {
		for _, id := range b.delivered[j.ID].steps {
			delivered[id] = true
		}
	}
	// Each job gets to bring one step, or the list of the others could fill every message.
	broughtStep := false
	for step := range j.OpenSteps() {
		if !runsOn(j, step, b.node) {
			continue
		}
		assigned := protocol.StepAssignment{ID: step.ID, Stop: step.Stop}
		switch {
		case delivered[step.ID] || step.Stop != nil: // A node never starts a step that is to stop.
			b.size += wire.Size(assigned)
		case b.full() && broughtStep:
			left.unexamined = true
			listForLater(assignment, step.ID)
			continue
		default:
			bytes, taken := b.addProgram(&assigned, j.ID, step)
			if !taken {
				left.bulkyBytes = cmp.Or(left.bulkyBytes, bytes)
				listForLater(assignment, step.ID)
				continue
			}
			broughtStep = true
		}
		assignment.Steps = append(assignment.Steps, assigned)
	}
	return left
}

// listForLater names a step that the message does not bring. A node that has it running would otherwise take it for
// unwanted.
func listForLater(assignment *protocol.Assignment, step job.StepID) {
	assignment.Later = append(assignment.Later, step)
	assignment.Created = min(assignment.Created, max(0, step))
}

// addProgram completes the assignment of a step that the node lacks, if the message takes that many bytes.
func (b *assignmentBuilder) addProgram(to *protocol.StepAssignment, id job.ID, step *job.Step) (bytes int, taken bool) {
	summary := b.state.SummarizeProgram(id, step.ID)
	to.Step = step
	bytes = wire.Size(to) + summary.OtherBytes + b.bytesToSend(summary.Script) + b.bytesToSend(summary.Env)
	if b.needsPieces(summary.Script) || b.needsPieces(summary.Env) {
		if b.hasRightOfWay(id) {
			b.addPiece(summary, b.state.Program(id, step.ID))
		}
		return bytes, false
	}
	if !b.takePayload(id, bytes) {
		return bytes, false
	}
	program := b.state.Program(id, step.ID)
	if program == nil {
		return bytes, true
	}
	if b.nodeHas(summary.Script) {
		program.Script = ""
	}
	if b.nodeHas(summary.Env) {
		program.Env = ""
	}
	to.Program = program
	to.ScriptDigest = b.cache(summary.Script)
	to.EnvDigest = b.cache(summary.Env)
	return bytes, true
}

// needsPieces reports whether a text has to go ahead of its step, in pieces.
func (b *assignmentBuilder) needsPieces(text state.TextSummary) bool {
	return b.texts != nil && text.Bytes > protocol.TextPieceBytes && !b.nodeHas(text)
}

// addPiece spends the turn on the next piece of a program's script or, once the node has that, of its environment.
func (b *assignmentBuilder) addPiece(summary state.ProgramSummary, program *job.Program) {
	digest := summary.Env.Digest
	text := string(program.Env)
	if b.needsPieces(summary.Script) {
		digest = summary.Script.Digest
		text = program.Script
	}
	b.piece = new(protocol.PieceOf(digest, text, b.texts.FirstMissingPiece(digest)))
	b.size += len(b.piece.Data)
	b.carriesBulk = true

	withoutData := *b.piece
	withoutData.Data = ""
	b.texts.AddPiece(withoutData)
}

func (b *assignmentBuilder) nodeHas(text state.TextSummary) bool {
	if b.texts == nil {
		return false
	}
	_, found := b.texts.Find(text.Digest)
	return found
}

func (b *assignmentBuilder) bytesToSend(text state.TextSummary) int {
	if b.nodeHas(text) {
		return len(text.Digest)
	}
	return text.Bytes
}

// cache returns the digest under which the node is to keep or find a text, or nothing if it is not to.
func (b *assignmentBuilder) cache(text state.TextSummary) (digest string) {
	if b.texts == nil || text.Bytes < protocol.MinCachedText {
		return ""
	}
	b.texts.Use(text.Digest, "", text.Bytes)
	return text.Digest
}

// runsOn reports whether the leader still awaits a step's result from a node. The extern step is the node's own affair.
func runsOn(j *job.Job, step *job.Step, node string) bool {
	if step.State != job.Running && !j.State.Ended() {
		return false
	}
	alloc := step.On(node)
	return alloc != nil && alloc.Result == nil && step.ID != job.ExternStep
}

// controlOf says whether a booked job should run, pause or stop.
func controlOf(j *job.Job, preemptGrace time.Duration) contract.RunControl {
	control := contract.RunControl{TimeLimit: j.TimeLimit, Suspended: j.State == job.Suspended}
	if j.State == job.Running || j.State == job.Suspended {
		if j.IdleWarning != nil {
			control.IdleWarning = *j.IdleWarning
		}
		return control
	}
	control.Stop = j.Cause
	if control.Stop == nil {
		control.Stop = &job.Cause{Kind: job.ByJobEnd}
	}
	if control.Stop.Kind == job.ByPreemption {
		control.Grace = preemptGrace
	}
	return control
}

// forLaunch copies a job for one of its nodes. It leaves out the steps, the lists that only the scheduler needs,
// and the devices of the other nodes. Those can be huge.
func forLaunch(j *job.Job, node string) *job.Job {
	slim := withoutSteps(j)
	slim.Allocation = slices.Clone(j.Allocation)
	for i := range slim.Allocation {
		if alloc := &slim.Allocation[i]; alloc.Node != node {
			alloc.Pools = nil
		}
	}
	slim.Avoid = nil
	request := &slim.Request
	request.Dependency = request.Dependency.Head()
	shape := request.EditShape()
	shape.Nodes = nil
	shape.Exclude = nil
	shape.Layout.Hosts = nil
	request.Partitions = nil
	request.MailTypes = nil
	request.MailUser = ""
	request.Unread = nil
	return slim
}

func withoutSteps(j *job.Job) *job.Job {
	slim := *j
	slim.Steps = nil
	return &slim
}
