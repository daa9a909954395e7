package stepio

// This file opens the standard streams of a task, and feeds it srun's input. server_output.go copies its output.
//
// A stream is one of three things: a file that the task uses directly, a pipe to or from srun, or a pipe to a printer
// that merges the lines of several tasks into one file on this node.

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"skerry/job"
)

// taskFiles is what the server has open for one task.
type taskFiles struct {
	// taskEnds are the files that the task starts with. The server closes its copies once the task has them.
	taskEnds []*os.File
	// input is the server's end of the task's stdin, while the task takes input from srun.
	input *os.File
	// outputs are the server's ends of its output. Each is closed by the goroutine that copies from it.
	outputs []*os.File
}

var errFinished = errors.New("the step has ended")

// openStreams opens the streams of a task that has no terminal.
func (s *Server) openStreams(localID int) (TaskSetup, error) {
	if s.routes[stdout].hasFileOnNode() || s.routes[stderr].hasFileOnNode() {
		if err := s.checkOutputsOnce(); err != nil {
			return TaskSetup{}, err
		}
	}
	var paths [3]string
	for stream := range paths {
		paths[stream] = s.pathOnNode(stream, s.ranks[localID])
	}
	var files [3]*os.File
	for stream, path := range paths {
		if stream == stderr && path != "" && path == paths[stdout] {
			files[stderr] = files[stdout]
			break
		}
		file, err := s.openStream(localID, stream, path)
		if err != nil {
			return TaskSetup{}, asFileError(stream, path, err)
		}
		files[stream] = file
		s.addTaskEnd(localID, file)
	}
	return TaskSetup{Stdin: files[stdin], Stdout: files[stdout], Stderr: files[stderr]}, nil
}

// pathOnNode returns the file on this node that a task's stream leads to, or "" if it leads to srun.
func (s *Server) pathOnNode(stream, rank int) string {
	route := s.routes[stream]
	switch {
	case !route.includes(rank):
		return os.DevNull
	case route.onNode:
		return route.path(job.Place{Node: s.config.Node, NodeID: s.nodeIndex, Rank: rank})
	default:
		return ""
	}
}

// checkOutputsAreNotInputs returns an error if a file that this node would write is the input of any of the step's
// tasks. It must run as the user.
func (s *Server) checkOutputsAreNotInputs() error {
	inputs := s.routes[stdin].inputFiles()
	for _, stream := range outputStreams {
		route := s.routes[stream]
		for _, rank := range s.ranks {
			if !route.hasFileOnNode() || !route.includes(rank) {
				continue
			}
			if err := inputs.CheckOutput(stream, s.pathOnNode(stream, rank)); err != nil {
				return err
			}
		}
	}
	return nil
}

// openStream returns the task's end of one stream, given the result of pathOnNode.
func (s *Server) openStream(localID, stream int, path string) (*os.File, error) {
	hasOneTask := s.routes[stream].perTask || len(s.ranks) == 1
	switch {
	case path == "" && stream == stdin:
		return s.openInputPipe(localID)
	case path == "":
		return s.openOutputPipe(localID, s.sinkToSrun(localID, stream))
	case path == os.DevNull:
		return s.config.OpenFile(path, os.O_RDWR)
	case stream == stdin, hasOneTask && !s.config.Step.Options.Label:
		return s.openFile(stream, path)
	}
	writers := len(s.ranks)
	if hasOneTask {
		writers = 1
	}
	merged, err := s.openMergedFile(stream, path, writers)
	if err != nil {
		return nil, err
	}
	return s.openOutputPipe(localID, merged.sinkFor(source{rank: s.ranks[localID], stream: stream}))
}

// openFile opens a stream's file on this node, as the user.
func (s *Server) openFile(stream int, path string) (*os.File, error) {
	route := s.routes[stream]
	file, err := s.config.OpenFile(path, route.openFlag())
	if err != nil || !route.mayBeSharedInArray() {
		return file, err
	}
	// Tasks may write to this file directly, so nothing counts what they wrote, and there are no notes about it.
	if err := s.config.AsUser(func() error { return emptyIfStale(file, s.config.Job, noNotes) }); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (s *Server) openInputPipe(localID int) (*os.File, error) {
	serverEnd, taskEnd, err := s.newPipe(true)
	if err != nil {
		return nil, err
	}
	if err := s.setInput(localID, serverEnd); err != nil {
		return nil, errors.Join(err, serverEnd.Close(), taskEnd.Close())
	}
	return taskEnd, nil
}

func (s *Server) openOutputPipe(localID int, sink outputSink) (*os.File, error) {
	serverEnd, taskEnd, err := s.newPipe(false)
	if err != nil {
		return nil, err
	}
	if err := s.startCopying(localID, serverEnd, sink); err != nil {
		return nil, errors.Join(err, serverEnd.Close(), taskEnd.Close())
	}
	return taskEnd, nil
}

// newPipe makes a pipe that blocks at the task's end only, so that the server's end can have deadlines.
// It gives the pipe to the user, who could otherwise not open /dev/stdout.
func (s *Server) newPipe(taskReads bool) (serverEnd, taskEnd *os.File, err error) {
	var fds [2]int
	if err := unix.Pipe2(fds[:], unix.O_CLOEXEC); err != nil {
		return nil, nil, os.NewSyscallError("pipe", err)
	}
	serverFD := fds[0]
	taskFD := fds[1]
	if taskReads {
		serverFD, taskFD = taskFD, serverFD
	}
	err = unix.SetNonblock(serverFD, true)
	if user := &s.config.Job.User; err == nil && int(user.UID) != os.Getuid() {
		err = unix.Fchown(serverFD, int(user.UID), int(user.GID))
	}
	serverEnd = os.NewFile(uintptr(serverFD), "pipe")
	taskEnd = os.NewFile(uintptr(taskFD), "pipe")
	if err != nil {
		return nil, nil, errors.Join(err, serverEnd.Close(), taskEnd.Close())
	}
	return serverEnd, taskEnd, nil
}

func (s *Server) addTaskEnd(localID int, file *os.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	task := &s.tasks[localID]
	task.taskEnds = append(task.taskEnds, file)
}

// closeTaskEnds closes the files in the background, since a close can wait for the user's file system.
func (s *Server) closeTaskEnds(localID int) {
	s.mu.Lock()
	files := s.tasks[localID].taskEnds
	s.tasks[localID].taskEnds = nil
	s.mu.Unlock()
	go func() {
		for _, file := range files {
			s.logFailure("closing a task's file", file.Close())
		}
	}()
}

// setInput fails after Finish, when nothing would close the file any more.
func (s *Server) setInput(localID int, input *os.File) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.result != nil {
		return errFinished
	}
	s.tasks[localID].input = input
	return nil
}

// closeInput ends a task's input from srun, if it has any.
func (s *Server) closeInput(localID int) {
	s.mu.Lock()
	input := s.tasks[localID].input
	s.tasks[localID].input = nil
	isTerminal := input == s.terminal
	s.mu.Unlock()
	// A terminal also carries output, so it is left to the goroutine that copies that.
	if input != nil && !isTerminal {
		s.logFailure("closing a task's input", input.Close())
	}
}

// handleInput takes a chunk of srun's input, or its end.
func (s *Server) handleInput(tag int32, data []byte) (more bool) {
	s.writeInput(data, nil)
	if tag == endTag {
		for localID := range s.ranks {
			s.closeInput(localID)
		}
	}
	return true
}

// writeInput writes to each task that still takes input, or only to the one with the given rank. It first waits for all
// tasks to start, so that none misses the beginning.
func (s *Server) writeInput(data []byte, onlyRank *int) {
	select {
	case <-s.allStarted:
	case <-s.finished:
	}
	for localID, rank := range s.ranks {
		s.mu.Lock()
		input := s.tasks[localID].input
		s.mu.Unlock()
		if input == nil || len(data) == 0 || onlyRank != nil && *onlyRank != rank {
			continue
		}
		if _, err := input.Write(data); err != nil { // The task has closed its end.
			s.closeInput(localID)
		}
	}
}
