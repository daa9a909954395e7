// Package logs reads a batch job's output file for `skerry logs`, `why` and webhooks, on the node that ran its script.
//
// The daemon never opens a user's file itself. A thread that waits for a hung mount may be unkillable, and would
// keep the daemon from ever exiting. So [Sender], in the daemon, starts a reader process for each request, and that
// process runs [Read].
//
// The reader takes a [Request] on its standard input. On its standard output it writes an api.Response and then the
// file, and the daemon copies both to the caller unread. The end of the reader's input tells it that the job has
// ended, so that the file will grow no more. For a file's last lines (tail.go), the response is all that it writes.
package logs

import (
	"time"

	"skerry/job"
)

// pollEvery is how often the reader looks for more output, and the daemon for a job's start and end.
const pollEvery = 100 * time.Millisecond

// Request names the output to read.
type Request struct {
	Run    job.Run  `json:"run"`
	Owner  job.User `json:"owner"` // The file is opened with this user's ids.
	Path   string   `json:"path"`
	Offset int64    `json:"offset,omitzero"`
	Follow bool     `json:"follow,omitzero"` // It says to keep reading until the run ends.
	// Last asks for an api.Tail, in place of the file.
	Last *LastLines `json:"last,omitzero"`
}
