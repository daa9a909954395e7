package state

// This file keeps the notices that have yet to be sent. The leader sends them, and records through the log what became
// of each, so that the next leader goes on where this one stopped.

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"skerry/job"
)

const (
	// noticeBytes is what a notice counts for apart from its texts.
	noticeBytes = 300
	// maxMailBytes bounds one user's waiting mail, and maxPostBytes their posts, which go far more slowly.
	maxMailBytes = 8 << 20
	maxPostBytes = 512 << 10
	// maxOutboxBytes bounds everyone's. Even past it each queue has assuredBytes, so that floods crowd nobody out.
	maxOutboxBytes = 32 << 20
	assuredBytes   = 128 << 10
	// maxGivenUp is how many of the notices that failed for good are kept for `skerry why`.
	maxGivenUp = 500
	// LossShownFor is how long `skerry status` tells of notices that were lost.
	LossShownFor = 24 * time.Hour
)

// QueueID names the queue of one user's mail, or of their posts to webhooks, or of the posts about problems.
type QueueID struct {
	UID      uint32 `json:"uid,omitzero"`
	Posts    bool   `json:"posts,omitzero"`
	Problems bool   `json:"problems,omitzero"`
}

// Queue returns the queue in which a notice waits.
func (n *Notice) Queue() QueueID {
	if n.Problem != "" {
		return QueueID{Posts: true, Problems: true}
	}
	return QueueID{UID: n.User.UID, Posts: job.IsWebhook(n.Address)}
}

func (n *Notice) size() int {
	return noticeBytes + len(n.User.Name) + len(n.Address) + len(n.Label) + len(n.Name) + len(n.Problem)
}

// NoticeQueue is one queue of the outbox. Its list is only appended to, cut at the front or replaced, so a copy never
// changes.
type NoticeQueue struct {
	ID      QueueID   `json:"id"`
	Waiting []*Notice `json:"waiting"` // The oldest comes first.
	// Skipped stands for the notices for which there was no room. It joins Waiting when that is half empty.
	Skipped *Notice `json:"skipped,omitzero"`

	bytes int
}

func (q *NoticeQueue) limit() int {
	if q.ID.Posts {
		return maxPostBytes
	}
	return maxMailBytes
}

// Losses counts the notices that will never be sent, since the last day without such a loss.
type Losses struct {
	Count int       `json:"count"`
	Last  time.Time `json:"last"`
}

// OutboxHeader is the part of an Outbox that is not its queues.
type OutboxHeader struct {
	LastNumber uint64 `json:"last_number"`
	// GivenUp has the latest of the notices that failed for good, oldest first. It is replaced, and never changed.
	GivenUp   []*Notice `json:"given_up,omitzero"`
	LostMail  Losses    `json:"lost_mail,omitzero"`
	LostPosts Losses    `json:"lost_posts,omitzero"`
	// Told is the problems that the admins have had a notice of, in rising order. It is replaced, and never changed.
	Told []ProblemID `json:"told,omitzero"`
}

// Outbox is the notices that wait to be sent. Its zero value is empty. It is not safe for concurrent use.
type Outbox struct {
	OutboxHeader
	queues map[QueueID]NoticeQueue
	bytes  int
}

// OutboxUpdate is what the leader has found out. Apart from Added, applying it twice changes nothing.
type OutboxUpdate struct {
	// Added has notices that no change to a job announces.
	Added []Notice `json:"added,omitzero"`
	// Arisen has problems to tell of, unless that has been done. Over has those that would be news again.
	Arisen []ArisenProblem `json:"arisen,omitzero"`
	Over   []ProblemID     `json:"over,omitzero"`
	// The other fields name notices of Queue by their numbers. Those of Failed and GivenUp get Failure.
	Queue   QueueID  `json:"queue,omitzero"`
	Sent    []uint64 `json:"sent,omitzero"`
	Failed  []uint64 `json:"failed,omitzero"`
	GivenUp []uint64 `json:"given_up,omitzero"`
	Failure string   `json:"failure,omitzero"`
}

// Queue returns one queue, which is empty if nothing waits in it.
func (o *Outbox) Queue(id QueueID) NoticeQueue { return o.queues[id] }

// Queues lists those that are not empty, in a fixed order.
func (o *Outbox) Queues() []NoticeQueue {
	return slices.SortedFunc(maps.Values(o.queues), func(a, b NoticeQueue) int {
		return cmp.Compare(a.Waiting[0].Number, b.Waiting[0].Number)
	})
}

// Update applies what the leader has found out at some time.
func (o *Outbox) Update(update *OutboxUpdate, now time.Time) {
	for _, notice := range update.Added {
		o.add(notice)
	}
	o.updateProblems(update, now)
	queue, exists := o.queues[update.Queue]
	if !exists {
		return
	}
	for _, number := range update.Failed {
		if i, found := queue.find(number); found {
			queue.Waiting = slices.Clone(queue.Waiting)
			queue.Waiting[i] = new(*queue.Waiting[i])
			queue.Waiting[i].Failure = update.Failure
		}
	}
	for _, number := range update.Sent {
		o.remove(&queue, number)
	}
	for _, number := range update.GivenUp {
		if notice := o.remove(&queue, number); notice != nil {
			o.giveUp(*notice, update.Failure, now)
		}
	}
	if queue.Skipped != nil && queue.bytes < queue.limit()/2 && o.hasRoom(&queue) {
		o.push(&queue, *queue.Skipped)
		queue.Skipped = nil
	}
	o.put(queue)
}

// add queues a notice, or counts it as skipped if its owner has no room.
func (o *Outbox) add(notice Notice) {
	queue := o.queues[notice.Queue()]
	queue.ID = notice.Queue()
	if o.hasRoom(&queue) {
		o.push(&queue, notice)
		o.put(queue)
		return
	}
	notice.Skipped = 1
	notice.FirstSkipped = notice.Label
	if earlier := queue.Skipped; earlier != nil {
		notice.Skipped += earlier.Skipped
		notice.FirstSkipped = earlier.FirstSkipped
	}
	queue.Skipped = &notice
	o.countLoss(queue.ID, notice.At)
	o.put(queue)
}

func (o *Outbox) hasRoom(queue *NoticeQueue) bool {
	return queue.bytes < assuredBytes || queue.bytes < queue.limit() && o.bytes < maxOutboxBytes
}

func (o *Outbox) push(queue *NoticeQueue, notice Notice) {
	o.LastNumber++
	notice.Number = o.LastNumber
	queue.Waiting = append(queue.Waiting, &notice)
	queue.bytes += notice.size()
	o.bytes += notice.size()
}

func (o *Outbox) put(queue NoticeQueue) {
	if len(queue.Waiting) == 0 {
		delete(o.queues, queue.ID)
		return
	}
	if o.queues == nil {
		o.queues = map[QueueID]NoticeQueue{}
	}
	o.queues[queue.ID] = queue
}

func (q *NoticeQueue) find(number uint64) (index int, found bool) {
	return slices.BinarySearchFunc(q.Waiting, number, func(n *Notice, number uint64) int {
		return cmp.Compare(n.Number, number)
	})
}

// remove takes a notice out of a queue and returns it, or nil if it is not there.
func (o *Outbox) remove(queue *NoticeQueue, number uint64) *Notice {
	i, found := queue.find(number)
	if !found {
		return nil
	}
	notice := queue.Waiting[i]
	if i == 0 {
		queue.Waiting = queue.Waiting[1:]
	} else {
		queue.Waiting = slices.Concat(queue.Waiting[:i], queue.Waiting[i+1:])
	}
	queue.bytes -= notice.size()
	o.bytes -= notice.size()
	return notice
}

func (o *Outbox) giveUp(notice Notice, failure string, now time.Time) {
	o.countLoss(notice.Queue(), now)
	notice.Failure = failure
	notice.Name = "" // Only `skerry why` reads it now, which needs neither of these.
	notice.Problem = ""
	excess := max(0, len(o.GivenUp)+1-maxGivenUp)
	o.GivenUp = append(slices.Clone(o.GivenUp[excess:]), &notice)
}

func (o *Outbox) countLoss(queue QueueID, now time.Time) {
	losses := &o.LostMail
	if queue.Posts {
		losses = &o.LostPosts
	}
	if now.Sub(losses.Last) > LossShownFor {
		losses.Count = 0
	}
	losses.Count++
	losses.Last = now
}

// OutboxCopy is an Outbox at one moment. It never changes, and is what a snapshot holds.
type OutboxCopy struct {
	OutboxHeader
	Queues []NoticeQueue `json:"queues,omitzero"`
}

// Copy is quick, since it copies only references.
func (o *Outbox) Copy() OutboxCopy {
	return OutboxCopy{OutboxHeader: o.OutboxHeader, Queues: o.Queues()}
}

func (o *Outbox) restore(stored *OutboxCopy) {
	o.OutboxHeader = stored.OutboxHeader
	for _, queue := range stored.Queues {
		for _, notice := range queue.Waiting {
			queue.bytes += notice.size()
		}
		o.bytes += queue.bytes
		o.put(queue)
	}
}
