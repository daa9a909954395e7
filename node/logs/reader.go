package logs

// This file is the reader process, which the daemon starts to open and copy one user's file.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"skerry/internal/wake"
	"skerry/internal/wire"
	"skerry/launch"
	"skerry/node/api"
)

// ReaderName is the program name under which the binary must run [Read].
const ReaderName = "skerry-reader"

// Read is the reader's main function, and returns its exit status. Its one argument is the node's name, for errors.
func Read(args []string) int {
	var request Request
	if len(args) != 1 || wire.Read(os.Stdin, api.MaxRequest, &request) != nil {
		fmt.Fprintln(os.Stderr, ReaderName+" is started by `skerry serve`, not by hand")
		return 1
	}
	node := args[0]
	if request.Last != nil {
		tail, err := readTail(&request)
		if err != nil {
			return refuse(node, err)
		}
		_ = wire.Write(os.Stdout, api.Response{Body: wire.Marshal(tail)}) // The daemon notices if it is missing.
		return 0
	}

	jobRunning, jobEnded := context.WithCancel(context.Background())
	defer jobEnded()
	go func() { // It ends with the process at the latest.
		_, _ = io.Copy(io.Discard, os.Stdin)
		jobEnded()
	}()

	file, err := openOutput(jobRunning, &request)
	if err != nil {
		return refuse(node, err)
	}
	if err := sendOutput(jobRunning, file, request.Follow); err != nil {
		return 1
	}
	return 0
}

// refuse says that the file cannot be read, and returns the exit status.
func refuse(node string, err error) int {
	refusal := api.Errorf(api.Invalid, "on %s: %v; the job's --output chose that file", node, err)
	_ = wire.Write(os.Stdout, api.Response{Error: refusal})
	return 1
}

// openOutput opens the file as the job's owner. When it follows, it waits for a file that the script has yet to make.
func openOutput(jobRunning context.Context, request *Request) (*os.File, error) {
	file, err := launch.OpenAs(request.Owner, request.Path)
	for errors.Is(err, os.ErrNotExist) && request.Follow && jobRunning.Err() == nil {
		wake.After(jobRunning, pollEvery)
		file, err = launch.OpenAs(request.Owner, request.Path)
	}
	if err != nil {
		return nil, err
	}
	_, err = file.Seek(request.Offset, io.SeekStart)
	return file, err
}

// sendOutput writes a response that says yes, and then the file.
func sendOutput(jobRunning context.Context, file *os.File, follow bool) error {
	if err := wire.Write(os.Stdout, api.Response{}); err != nil {
		return err
	}
	for {
		// This is decided before the copy, so that the last copy begins after the job's last write.
		mayGrow := follow && jobRunning.Err() == nil
		if _, err := io.Copy(os.Stdout, file); err != nil {
			return err
		}
		if !mayGrow {
			return nil
		}
		wake.After(jobRunning, pollEvery)
	}
}
