package stepio

// This file copies what the tasks write to their pipes or their terminal, either to srun or to a file on this node.

import (
	"errors"
	"fmt"
	"os"
	"time"

	"skerry/job"
)

// lastOutputTimeout is how long a pipe may be silent after Finish. Only a process outside the step, to which a task
// has passed its descriptor, can still have it open then.
const lastOutputTimeout = 2 * time.Second

// outputSink takes the next chunk of one stream of one task, and an empty chunk at its end. It may block.
// It reports whether the stream still has a reader.
type outputSink func(chunk []byte) (hasReader bool)

func (s *Server) sinkToSrun(localID, stream int) outputSink {
	return func(chunk []byte) bool {
		s.history.add(watchEvent{Rank: s.ranks[localID], Stream: stream, Data: chunk})
		// If srun has gone, the output is dropped. The tasks then still get their time to end cleanly.
		_ = s.srun.Send(channelOf(stream), int32(s.ranks[localID]), chunk)
		s.mu.Lock()
		defer s.mu.Unlock()
		return !s.brokenPipe[stream]
	}
}

// startCopying starts the goroutine that owns the server's end of an output. It fails after Finish.
func (s *Server) startCopying(localID int, output *os.File, sink outputSink) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.result != nil {
		return errFinished
	}
	task := &s.tasks[localID]
	task.outputs = append(task.outputs, output)
	s.copiers.Go(func() { s.copyOutput(output, sink) })
	return nil
}

// copyOutput copies until the output ends or the sink loses its reader. It then closes the output, so that a task
// which writes more gets SIGPIPE.
func (s *Server) copyOutput(output *os.File, sink outputSink) {
	buffer := make([]byte, stdioBlockSize) // It starts small, since most tasks write little.
	hasWritten := false
	for {
		if isClosed(s.finished) {
			limitWaitForOutput(output)
		}
		size, err := output.Read(buffer)
		hasReader := true
		if size > 0 {
			hasWritten = true
			hasReader = sink(buffer[:size])
		}
		// Every error is an end: EOF, EIO from a terminal that no process has open, or the deadline.
		if err != nil || !hasReader {
			break
		}
		if size == len(buffer) && size < maxOutputChunk {
			buffer = make([]byte, 4*size)
			if len(buffer) == maxOutputChunk {
				enlargePipe(output)
			}
		}
	}
	s.logFailure("closing a task's output", output.Close())
	if hasWritten {
		sink(nil)
	}
}

func limitWaitForOutput(output *os.File) {
	_ = output.SetReadDeadline(time.Now().Add(lastOutputTimeout)) // This fails once copyOutput has closed the file.
}

// mergedFile is a file on this node that output reaches through a printer, because it has several writers or labels.
type mergedFile struct {
	file    *os.File
	printer *printer
}

func (m *mergedFile) sinkFor(from source) outputSink {
	return func(chunk []byte) bool {
		m.printer.print(from, chunk)
		return true
	}
}

// openMergedFile opens a file for so many tasks, unless an earlier task has. It fails after Finish.
// Tasks are prepared one at a time, so no two calls overlap.
func (s *Server) openMergedFile(stream int, path string, writers int) (*mergedFile, error) {
	s.mu.Lock()
	merged := s.mergedFiles[path]
	s.mu.Unlock()
	if merged != nil {
		return merged, nil
	}
	file, err := s.openFile(stream, path)
	if err != nil {
		return nil, err
	}
	merged = &mergedFile{
		file:    file,
		printer: newPrinter(s.config.Step, writers, writers*maxOutputChunk, s.writerFor(file)),
	}
	s.mu.Lock()
	isFinished := s.result != nil
	if !isFinished {
		s.mergedFiles[path] = merged
	}
	s.mu.Unlock()
	if isFinished {
		return nil, errors.Join(errFinished, file.Close())
	}
	return merged, nil
}

// writerFor returns a printer's way to write to a file. It goes on after an error, and reports only the first.
func (s *Server) writerFor(file *os.File) func([]byte) {
	hasFailed := false // The printer's lock guards this.
	return func(text []byte) {
		if _, err := file.Write(text); err != nil && !hasFailed {
			hasFailed = true
			s.reportLostOutput("output is being lost", err)
		}
	}
}

// closeMergedFiles must come after Finish, and after the last output has been copied.
func (s *Server) closeMergedFiles() {
	for _, merged := range s.mergedFiles {
		merged.printer.close()
		if err := merged.file.Close(); err != nil {
			s.reportLostOutput("output may be lost", err)
		}
	}
}

func (s *Server) reportLostOutput(what string, err error) {
	line := fmt.Sprintf("srun: error: %s: %s: %v", s.config.Node, what, err)
	s.send(serverMessage{Notice: job.Printable(line), OutputLost: true})
}
