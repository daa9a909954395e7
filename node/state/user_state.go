package state

// This file counts the memory that each user's jobs take, so that the leader can bound it. The counts are derived,
// and Apply never decides by them. What several of a user's jobs share is counted once.

import (
	"slices"

	"skerry/job"
)

// QueueSize is an amount of unfinished jobs.
type QueueSize struct {
	// Jobs counts records, so the waiting elements of an array are one.
	Jobs int
	// Bytes is what they hold beyond the fixed part of a record: scripts, environments, requests and live steps.
	Bytes int
}

// Plus adds two sizes.
func (q QueueSize) Plus(more QueueSize) QueueSize {
	return QueueSize{Jobs: q.Jobs + more.Jobs, Bytes: q.Bytes + more.Bytes}
}

// Minus takes one size from another.
func (q QueueSize) Minus(less QueueSize) QueueSize {
	return QueueSize{Jobs: q.Jobs - less.Jobs, Bytes: q.Bytes - less.Bytes}
}

// jobClass tells the jobs that new work competes with from those that the leader can forget at any time.
type jobClass int

const (
	queuedJobs jobClass = iota
	endedJobs
	jobClasses
)

// holders counts, for each class of jobs, how many use a shared thing. It counts towards each class that has any.
type holders [jobClasses]int32

// userState is what one user has in the state.
type userState struct {
	records [jobClasses]int
	bytes   [jobClasses]int
	pending jobList
	// singletons groups the unfinished jobs by name. It is nil until one of them has waited as a singleton.
	singletons map[string]*singletonGroup

	texts map[string]*text
	// lists holds the lists of the queued records, by the address of their first element.
	lists map[any]*sharedList
	// latest is the newest record, with which the next one is likely to have much in common.
	latest *job.Job
	// shapes has the latest few that differ, oldest first.
	shapes []*job.Shape
}

// sharedList is a list that several records may have, as the elements of an array do.
type sharedList struct {
	bytes   int
	holders holders
}

// userStateOf finds a user's state, or makes it.
func (s *State) userStateOf(uid uint32) *userState {
	if s.users[uid] == nil {
		s.users[uid] = &userState{texts: map[string]*text{}, lists: map[any]*sharedList{}}
	}
	return s.users[uid]
}

// recount follows the replacement of old with j, either of which may be nil. A job that leaves takes its programs.
func (s *State) recount(old, j *job.Job) {
	// The new record is counted first, so that what it shares with the old one is not dropped in between.
	if j != nil {
		owner := s.userStateOf(j.User.UID)
		if old == nil {
			owner.shareWithLatest(j)
		}
		owner.holdRecord(j, s.scripts[j.ID], s.classOf(j), +1)
		if j.State == job.Pending {
			owner.pending.set(j)
		}
	}
	if old == nil {
		return
	}
	owner := s.userStateOf(old.User.UID)
	owner.holdRecord(old, s.scripts[old.ID], s.classOf(old), -1)
	if j == nil || j.State != job.Pending {
		owner.pending.remove(old.ID)
	}
	if j != nil {
		return
	}
	delete(s.scripts, old.ID)
	for step := range s.stepPrograms[old.ID] {
		s.dropStepProgram(old, step)
	}
	if owner.records == [jobClasses]int{} {
		delete(s.users, old.User.UID)
	}
}

func (s *State) classOf(j *job.Job) jobClass {
	if s.listOf(j) == &s.ended {
		return endedJobs
	}
	return queuedJobs
}

// shareWithLatest makes a new record use the texts and lists of the user's last one where they are equal. A user may
// be in hundreds of groups, and the jobs of a sweep differ in little. The record's value stays the same.
func (a *userState) shareWithLatest(j *job.Job) {
	if a.latest != nil {
		shareIfEqual(&j.User.Groups, a.latest.User.Groups)
		latestLists := nameLists(a.latest)
		for i, list := range nameLists(j) {
			shareIfEqual(list, *latestLists[i])
		}
		latestTexts := usualTexts(a.latest)
		for i, text := range usualTexts(j) {
			if *text == *latestTexts[i] {
				*text = *latestTexts[i]
			}
		}
	}
	if j.Request.SharedShape != nil {
		a.shareShape(&j.Request)
	}
	a.latest = j
}

// maxSharedShapes is more than the kinds of job that a workflow submits in turn.
const maxSharedShapes = 32

// shareShape makes a new record use an equal shape of the user's, or else at least the last record's lists of nodes.
func (a *userState) shareShape(r *job.Request) {
	if i := slices.IndexFunc(a.shapes, r.Shape().Equal); i >= 0 {
		r.SharedShape = a.shapes[i]
		return
	}
	// A shape with lists is not kept, since those may be long, and would outlast the jobs that they are counted for.
	if shape := r.Shape(); len(shape.Nodes)+len(shape.Exclude)+len(shape.Layout.Hosts) == 0 {
		a.shapes = append(a.shapes[max(0, len(a.shapes)+1-maxSharedShapes):], shape)
		return
	}
	if a.latest == nil || a.latest.Request.SharedShape == r.SharedShape {
		return
	}
	latestLists := hostLists(a.latest.Request.Shape())
	for i, list := range hostLists(r.EditShape()) {
		shareIfEqual(list, *latestLists[i])
	}
}

// usualTexts returns the places of the strings that a user's jobs tend to have in common.
func usualTexts(j *job.Job) [18]*string {
	u := &j.User
	r := &j.Request
	return [...]*string{
		&u.Name, &u.Group, &u.Home, &u.Shell, &j.Partition, (*string)(&j.State),
		&r.Name, &r.Account, &r.QOS, &r.Comment, &r.MailUser, &r.WorkDir, &r.SubmitDir, &r.SubmitHost,
		&r.Files.Stdout, &r.Files.Stderr, &r.Command, (*string)(&r.SubmitLine),
	}
}

func shareIfEqual[T comparable](list *[]T, other []T) {
	if len(other) > 0 && slices.Equal(*list, other) {
		*list = other
	}
}

// holdRecord counts a record and its script, which may be nil. Change is +1 to add them, and -1 to take them away.
func (a *userState) holdRecord(j *job.Job, script *internedProgram, class jobClass, change int) {
	a.records[class] += change
	if script != nil {
		a.holdProgram(script, class, change)
	}
	if class == endedJobs {
		// A snapshot writes each record's lists in full, and an array can leave any number of ended records.
		a.bytes[class] += change * (RecordBytes(j) + resultBytes(j))
		return
	}
	a.bytes[class] += change * unsharedBytes(j)
	eachList(j, func(first any, measure func() int) {
		list := a.lists[first]
		if list == nil {
			list = &sharedList{bytes: measure()}
			a.lists[first] = list
		}
		a.hold(&list.holders, list.bytes, class, change)
		if list.holders == (holders{}) {
			delete(a.lists, first)
		}
	})
}

func (a *userState) holdProgram(p *internedProgram, class jobClass, change int) {
	if !a.hold(&p.holders, p.ownBytes, class, change) {
		return
	}
	for _, t := range p.texts() {
		a.hold(&t.holders, textOverhead+len(t.value), class, change)
		if t.holders == (holders{}) {
			delete(a.texts, t.value)
		}
	}
}

// hold adds or takes away a holder of a shared thing, and reports whether that was the first or the last of its class.
func (a *userState) hold(h *holders, bytes int, class jobClass, change int) bool {
	wasHeld := h[class] > 0
	h[class] += int32(change)
	if isHeld := h[class] > 0; isHeld == wasHeld {
		return false
	}
	a.bytes[class] += change * bytes
	return true
}

// Queued returns what a user has in the queue, and what all users have.
func (s *State) Queued(uid uint32) (own, all QueueSize) {
	for owner, a := range s.users {
		size := QueueSize{Jobs: a.records[queuedJobs], Bytes: a.bytes[queuedJobs]}
		all = all.Plus(size)
		if owner == uid {
			own = size
		}
	}
	return own, all
}

// EndedBytes returns what the ended jobs of each user hold, by uid.
func (s *State) EndedBytes() map[uint32]int {
	bytes := map[uint32]int{}
	for uid, a := range s.users {
		bytes[uid] = a.bytes[endedJobs]
	}
	return bytes
}

// PendingOf is the part of Pending that belongs to one user.
func (s *State) PendingOf(uid uint32) []*job.Job {
	if a := s.users[uid]; a != nil {
		return a.pending.all()
	}
	return nil
}

// ProgramBytes returns how much a program would add to a user's queue. Texts that the queue has already are free.
func (s *State) ProgramBytes(uid uint32, p *job.Program) int {
	if p == nil {
		return 0
	}
	var known map[string]*text
	if a := s.users[uid]; a != nil {
		known = a.texts
	}
	newBytes := 0
	program := cutProgram(*p, func(value string) *text {
		if t := known[value]; t == nil || t.holders[queuedJobs] == 0 {
			newBytes += textOverhead + len(value)
		}
		return nil
	})
	return program.ownBytes + newBytes
}
