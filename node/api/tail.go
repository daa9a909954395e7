package api

// This file has the call for the end of a job's output, and what `skerry why` hears of mail and webhooks.

import (
	"time"

	"skerry/job"
)

const (
	// LogsTail finds where the last lines of a job's output file start, for a call of [Logs].
	LogsTail Call[TailOf, Tail] = "logs_tail"
	// ErrorTail returns the last lines of a job's error file, to its owner alone. If the file cannot be read, the reply
	// has a Problem.
	ErrorTail Call[job.Ref, Tail] = "error_tail"
)

// TailOf names a job's output file, and says how many of its lines are wanted. The Offset of LogsOf has no effect.
type TailOf struct {
	LogsOf
	Lines int `json:"lines"`
}

// Tail is the end of a file.
type Tail struct {
	// Node is where the file was read, and Path is its name there.
	Node string `json:"node,omitzero"`
	Path string `json:"path,omitzero"`
	// Offset is where the lines start. Cut says that they are longer than is searched, so that some are missing.
	Offset int64 `json:"offset,omitzero"`
	Cut    bool  `json:"cut,omitzero"`
	// Text is the bytes from Offset on, as the job wrote them. Only ErrorTail sets it.
	Text     []byte    `json:"text,omitzero"`
	Modified time.Time `json:"modified,omitzero"`
	Problem  string    `json:"problem,omitzero"`
}

// Undelivered says that a mail or a post about a job keeps failing. It never holds the address.
type Undelivered struct {
	Webhook bool   `json:"webhook"`
	Failure string `json:"failure"`
	GivenUp bool   `json:"given_up"`
}
