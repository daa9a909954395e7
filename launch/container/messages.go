package container

// This file has what the supervisor and the helper say to each other. Both are the same binary.

import (
	"encoding/json"
	"errors"
	"io"
	"time"

	"skerry/job"
)

// HelperName is the argv[0] under which the binary must call [Main].
const HelperName = "skerry-container"

// These are the helper's first arguments.
const (
	startVerb = "start"
	holdVerb  = "hold"
	exitVerb  = "exit" // It does nothing, which shows that a container has started.
)

// maxMessageBytes bounds all that a helper sends, most of which is the image's variables.
const maxMessageBytes = 1 << 20

// Argv is the command line of the helper that starts a container. It reads a Spec from its standard input.
func Argv() []string { return []string{HelperName, startVerb} }

// Spec says which container to start.
type Spec struct {
	job.Container
	// Runtime is the path of apptainer.
	Runtime string
	Step    job.StepID
	// Scratch is the job's $SLURM_TMPDIR, and Home is the user's home directory.
	Scratch string
	Home    string
	// Shared lists more of the node's paths that the tasks need in their usual places.
	Shared []string
	// NVIDIA and AMD say whose libraries the step's GPUs need.
	NVIDIA, AMD bool
	// AsOf is the earliest time at which a tag may have been looked up, for what it stood for then to be used.
	AsOf time.Time
}

// Ready describes a container that has started.
type Ready struct {
	// PID is that of a process in the container.
	PID int
	// Env has the image's own variables, as NAME=VALUE, and WorkDir is its own working directory.
	Env     []string
	WorkDir string
	// Commands is a directory with Slurm's commands. Libraries is one with those of the GPUs' driver, or is empty.
	Commands  string
	Libraries string
}

// message is one line from the helper. Exactly one field is set, and only a Notice is followed by more.
type message struct {
	Notice string `json:",omitzero"`
	Error  string `json:",omitzero"`
	Ready  *Ready `json:",omitzero"`
}

// Await gives a helper its Spec, and passes on its notices until the container is ready.
// An error is a sentence for the user.
func Await(spec *Spec, toHelper io.Writer, fromHelper io.Reader, notify func(string)) (*Ready, error) {
	_ = json.NewEncoder(toHelper).Encode(spec) // If the helper is gone, reading tells so.
	decoder := json.NewDecoder(io.LimitReader(fromHelper, maxMessageBytes))
	for {
		var m message
		switch err := decoder.Decode(&m); {
		case err != nil:
			return nil, errors.New("the process that starts its container was killed, or had too little memory")
		case m.Ready != nil && m.Ready.PID > 0:
			return m.Ready, nil
		case m.Notice == "":
			return nil, errors.New(m.Error)
		}
		notify(m.Notice)
	}
}
