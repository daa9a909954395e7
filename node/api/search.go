package api

// This file has the calls behind the web page. The leader searches and sums, and replies with little, so that they
// are quick however long the queue and history are.

import (
	"time"

	"skerry/job"
	"skerry/node/usage"
)

const (
	// Queue sums up the jobs that have not ended.
	Queue Call[None, QueueSummary] = "queue"
	// Search returns one page of the live and ended jobs that match.
	Search Call[JobSearch, FoundJobs] = "search"
	// QuickWhy is [Why], but for a long queue its Waiting has no lines, since those take several passes.
	QuickWhy Call[job.Ref, Explained] = "quick_why"
	// Elements says how the elements of an array stand, or those of them that the reference names.
	Elements Call[job.Ref, ElementMap] = "elements"
	// Usage sums up what was allocated and used in a period, by user, account and month.
	Usage Call[Period, []UsageLine] = "usage"
	// NodeUse says how much of a node was booked over a period.
	NodeUse Call[NodePeriod, []Booked] = "node_use"
)

// These bound the requests and replies.
const (
	// MaxSummarized is how many running jobs a QueueSummary lists, and again how many waiting ones.
	MaxSummarized = 12
	MaxFound      = 100
	MaxSearchText = 1024
	MaxMapCells   = 1000
	NodeUseSlots  = 144
	// MaxPeriod keeps the count of months small.
	MaxPeriod = 20 * 366 * 24 * time.Hour
)

// QueueSummary is the queue at a glance.
type QueueSummary struct {
	// Running and Waiting count each element of an array.
	Running int `json:"running"`
	Waiting int `json:"waiting"`
	// Jobs has some running jobs and then the foremost waiting ones, in brief and taken from each user in turn.
	Jobs []*job.Job `json:"jobs,omitzero"`
	// Problems lists what `skerry status` has to say about jobs.
	Problems []QueueProblem `json:"problems,omitzero"`
}

// QueueProblem is something that is wrong with jobs, and what to do about it.
type QueueProblem struct {
	What   string `json:"what"`
	Remedy string `json:"remedy,omitzero"`
}

// JobSearch picks the jobs that match every field that is set.
type JobSearch struct {
	// Text is the id of a job, an array or an element, or a part of a job's or a user's name in any case.
	// What reads as an id matches only a whole name.
	Text    string      `json:"text,omitzero"`
	States  []job.State `json:"states,omitzero"`
	User    string      `json:"user,omitzero"`
	Account string      `json:"account,omitzero"`
	Node    string      `json:"node,omitzero"`
	// Period picks the jobs that were submitted before its end, and had not ended before its start.
	Period Period `json:"period,omitzero"`
	// From is the Next of the page before, and Limit is how many jobs a page has, up to MaxFound.
	From  SearchPlace `json:"from,omitzero"`
	Limit int         `json:"limit"`
}

// SearchPlace is where a page of a search begins. At most one of its fields is set.
type SearchPlace struct {
	// Live is how many jobs that have not ended come before it.
	Live int `json:"live,omitzero"`
	// BeforeRow is above the numbers of the rows of history that are left.
	BeforeRow uint64 `json:"before_row,omitzero"`
}

// FoundJobs has running jobs with the latest first, then waiting jobs in their order, and then ended jobs with the
// latest first. All are in brief.
type FoundJobs struct {
	Now  time.Time  `json:"now"`
	Jobs []*job.Job `json:"jobs,omitzero"`
	// Running and Waiting count the live jobs that match, on all pages and with each element of an array.
	Running int `json:"running,omitzero"`
	Waiting int `json:"waiting,omitzero"`
	// Next is nil on the last page.
	Next *SearchPlace `json:"next,omitzero"`
}

// Period is the time from Since up to Until. A search may leave either open.
type Period struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// ElementMap has at most MaxMapCells cells, in the order of their indexes. It has none for a job that is no array.
type ElementMap struct {
	Cells []MapCell `json:"cells,omitzero"`
	// Example is one of the array's jobs, in brief.
	Example *job.Job `json:"example,omitzero"`
}

// MapCell is the elements from the index First to Last.
type MapCell struct {
	First  int               `json:"first"`
	Last   int               `json:"last"`
	States map[job.State]int `json:"states"`
}

// UsageLine is what the runs of one user and account had in one month of the leader's zone.
type UsageLine struct {
	User    string      `json:"user"`
	Account string      `json:"account,omitzero"`
	Month   string      `json:"month"`
	Total   usage.Total `json:"total"`
	// Continued counts those of its runs that the month before has too.
	Continued int `json:"continued,omitzero"`
}

// NodePeriod names a node and a period, which [NodeUse] cuts into NodeUseSlots equal slots.
type NodePeriod struct {
	Node   string `json:"node"`
	Period Period `json:"period"`
}

// Booked is the mean of what jobs had of a node during one slot. Memory is in bytes.
type Booked struct {
	CPUs   float64 `json:"cpus,omitzero"`
	GPUs   float64 `json:"gpus,omitzero"`
	Memory float64 `json:"memory,omitzero"`
}
