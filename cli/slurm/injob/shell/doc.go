// Package shell keeps a terminal alive inside a job, for `skerry shell` and `skerry attach`.
//
//	skerry attach ==step's streams==> Relay --unix socket--> Host --pseudo-terminal--> the user's shell
//
// [Host] is the job's batch script. It runs the shell on a pseudo-terminal, and keeps the screen. [Relay] is the task
// of the step that `skerry attach` makes, and only copies bytes. So `skerry attach` speaks to the host itself: it
// sends each [Input] as a frame, the first with its size, and gets each [Output] as one.
//
// These must always hold:
//   - Only the job's user is served.
//   - At most one terminal is attached. A new one takes over, since the old one is often on a laptop that is asleep.
//   - A terminal that stops reading holds the shell up for stallTimeout, once. It gets a redraw if it reads again.
//   - Output is cut only between escape sequences, so a terminal can join it anywhere.
package shell

import "skerry/job"

// MaxFrame bounds a message. The largest is a redraw, in which each cell has colours of its own.
const MaxFrame = 64 << 20

// Variable is set in a shell, to the id of its job.
const Variable = "SKERRY_SHELL"

// Input goes from an attached terminal to the host. Exactly one field is set.
type Input struct {
	Keys []byte        `json:"keys,omitzero"`
	Size *job.Terminal `json:"size,omitzero"`
	// Notice is a line of plain text to show on the screen.
	Notice string `json:"notice,omitzero"`
}

// Output goes from the host to the attached terminal.
type Output struct {
	Text []byte `json:"text,omitzero"`
	// Undo is what takes the terminal back to its normal state, if it detaches after Text.
	Undo string `json:"undo,omitzero"`
	// End is set in the last message.
	End *End `json:"end,omitzero"`
}

// End says why the host has no more for a terminal. Exactly one field is set.
type End struct {
	// Status is that of a shell which has exited by itself.
	Status *int `json:"status,omitzero"`
	// Stopped says that the job was told to end, and that the shell has then exited.
	Stopped bool `json:"stopped,omitzero"`
	// Replaced says that another terminal has attached.
	Replaced bool `json:"replaced,omitzero"`
}
