package stepio

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
)

// taskFiles is what the node holds open for one task.
type taskFiles struct {
	theirs  []*os.File // Until the task has them.
	input   *os.File
	outputs []*os.File // Each belongs to its pump.
}

// sink is a file on this node that output reaches through a printer.
type sink struct {
	file    *os.File
	printer *printer
}

var errFinished = errors.New("the step has ended")

func (s *Step) openStreams(local int) (Task, error) {
	if s.routes[stdout].opensOnNode() || s.routes[stderr].opensOnNode() {
		if err := s.checkFiles(); err != nil {
			return Task{}, err
		}
	}
	var files [3]*os.File
	var paths [3]string
	for stream, r := range s.routes {
		if !r.serves(s.ranks[local]) {
			paths[stream] = os.DevNull
		} else if r.onNode {
			paths[stream] = s.path(stream, s.ranks[local])
		}
		if stream == stderr && paths[stderr] != "" && paths[stderr] == paths[stdout] {
			files[stderr] = files[stdout]
			break
		}
		f, err := s.openStream(local, stream, paths[stream])
		if err != nil {
			return Task{}, unusableFile(stream, paths[stream], err)
		}
		files[stream] = f
		s.lend(local, f)
	}
	return Task{Stdin: files[stdin], Stdout: files[stdout], Stderr: files[stderr]}, nil
}

func (s *Step) path(stream, rank int) string {
	return s.routes[stream].path(s.config.Job, s.config.Step, job.Place{Node: s.config.Node, NodeID: s.node, Rank: rank})
}

// refuseOverwrite returns an error if a file that this node would write is the input of any of the step's tasks.
func (s *Step) refuseOverwrite() error {
	inputs := inputsOf(s.config.Job, s.config.Step)
	for _, stream := range []int{stdout, stderr} {
		for _, rank := range s.ranks {
			if r := s.routes[stream]; !r.opensOnNode() || !r.serves(rank) {
				continue
			}
			if err := inputs.Refuse(stream, s.path(stream, rank)); err != nil {
				return err
			}
		}
	}
	return nil
}

// unusableFile words a failure to open a stream's file for the user. Other errors pass unchanged.
func unusableFile(stream int, path string, err error) error {
	if _, ok := errors.AsType[*os.PathError](err); ok {
		return &FileError{stream, path, err}
	}
	return err
}

// openStream returns the task's side of a stream, which leads to srun if it has no path.
func (s *Step) openStream(local, stream int, path string) (*os.File, error) {
	alone := s.routes[stream].perTask || len(s.ranks) == 1
	deliver := s.toSrun(local, stream)
	switch {
	case path == os.DevNull:
		return s.config.OpenFile(path, os.O_RDWR)
	case path != "" && (stream == stdin || alone && !s.config.Step.Options.Label):
		return s.openFile(stream, path)
	case path != "":
		to, err := s.openSink(stream, path, alone)
		if err != nil {
			return nil, err
		}
		deliver = func(data []byte) bool {
			to.print(source{s.ranks[local], stream}, data)
			return true
		}
	}
	ours, theirs, err := s.pipe(stream)
	if err != nil {
		return nil, err
	}
	if stream == stdin {
		err = s.keepInput(local, ours)
	} else {
		err = s.startPump(local, ours, deliver)
	}
	if err != nil {
		return nil, errors.Join(err, ours.Close(), theirs.Close())
	}
	return theirs, nil
}

// pipe blocks on the task's side only. The user owns it, or could not open /dev/stdout.
func (s *Step) pipe(stream int) (ours, theirs *os.File, err error) {
	var fds [2]int
	if err := unix.Pipe2(fds[:], unix.O_CLOEXEC); err != nil {
		return nil, nil, os.NewSyscallError("pipe", err)
	}
	if stream == stdin {
		fds[0], fds[1] = fds[1], fds[0]
	}
	err = unix.SetNonblock(fds[0], true)
	if user := &s.config.Job.User; int(user.UID) != os.Getuid() {
		err = errors.Join(err, unix.Fchown(fds[0], int(user.UID), int(user.GID)))
	}
	ours, theirs = os.NewFile(uintptr(fds[0]), "pipe"), os.NewFile(uintptr(fds[1]), "pipe")
	if err != nil {
		return nil, nil, errors.Join(err, ours.Close(), theirs.Close())
	}
	return ours, theirs, nil
}

func (s *Step) openFile(stream int, path string) (*os.File, error) {
	c := s.config
	f, err := c.OpenFile(path, openFlag(c.Job, c.Step, stream))
	if err != nil || !mayBeShared(c.Job, c.Step, stream) {
		return f, err
	}
	// Tasks write to it directly, so nothing tells who wrote what, and there are no notes to read.
	if err := c.AsUser(func() error { return emptyIfStale(f, c.Job, "") }); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (s *Step) openSink(stream int, path string, alone bool) (*printer, error) {
	s.mu.Lock()
	known := s.sinks[path]
	s.mu.Unlock()
	if known != nil {
		return known.printer, nil
	}
	f, err := s.openFile(stream, path)
	if err != nil {
		return nil, err
	}
	writers := len(s.ranks)
	failed := false
	if alone {
		writers = 1
	}
	p := newPrinter(s.config.Step, writers, writers*maxChunk, func(text []byte) {
		if _, err := f.Write(text); err != nil && !failed {
			failed = true
			s.reportLoss("output is being lost", err)
		}
	})
	s.mu.Lock()
	late := s.result != nil
	if !late {
		s.sinks[path] = &sink{f, p}
	}
	s.mu.Unlock()
	if late {
		return nil, errors.Join(errFinished, f.Close())
	}
	return p, nil
}

// closeSinks comes after Finish, so no more are added.
func (s *Step) closeSinks() {
	for _, k := range s.sinks {
		k.printer.close()
		if err := k.file.Close(); err != nil {
			s.reportLoss("output may be lost", err)
		}
	}
}

func (s *Step) reportLoss(what string, err error) {
	s.report(report{Notice: job.Printable(fmt.Sprintf("srun: error: %s: %s: %v", s.config.Node, what, err)), Lost: true})
}

func (s *Step) lend(local int, f *os.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tasks[local].theirs = append(s.tasks[local].theirs, f)
}

func (s *Step) release(local int) {
	s.mu.Lock()
	files := s.tasks[local].theirs
	s.tasks[local].theirs = nil
	s.mu.Unlock()
	go func() { // A close can wait for the user's file system.
		for _, f := range files {
			s.warn("closing a task's file", f.Close())
		}
	}()
}

func (s *Step) keepInput(local int, f *os.File) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.result != nil {
		return errFinished
	}
	s.tasks[local].input = f
	return nil
}

func (s *Step) closeInput(local int) {
	s.mu.Lock()
	f := s.tasks[local].input
	s.tasks[local].input = nil
	terminal := s.terminal
	s.mu.Unlock()
	if f != nil && f != terminal { // Its pump closes a terminal.
		s.warn("closing a task's input", f.Close())
	}
}

// feed gives srun's input to each task that still takes any.
func (s *Step) feed(tag int32, data []byte) bool {
	select {
	case <-s.launched:
	case <-s.finished:
	}
	for local := range s.tasks {
		s.mu.Lock()
		f := s.tasks[local].input
		s.mu.Unlock()
		if f == nil {
			continue
		}
		if _, err := f.Write(data); err != nil || tag == endTag { // An error means that the task has closed its end.
			s.closeInput(local)
		}
	}
	return true
}

// toSrun delivers a task's stream, and reports whether it still has a reader.
func (s *Step) toSrun(local, stream int) func([]byte) bool {
	return func(data []byte) bool {
		// With srun gone the output is dropped, and the tasks get their time to end in good order.
		_ = s.link.Send(laneOf(stream), int32(s.ranks[local]), data)
		s.mu.Lock()
		defer s.mu.Unlock()
		return !s.unread[stream]
	}
}

func (s *Step) startPump(local int, f *os.File, deliver func([]byte) bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.result != nil {
		return errFinished
	}
	s.tasks[local].outputs = append(s.tasks[local].outputs, f)
	s.pumps.Go(func() { s.pump(f, deliver) })
	return nil
}

// pump delivers what a task writes, and then an empty piece if there was any.
// Its buffer starts small, since most tasks say little.
func (s *Step) pump(f *os.File, deliver func([]byte) bool) {
	buffer := make([]byte, stdioBlock)
	spoke := false
	for {
		select {
		case <-s.finished:
			hurry(f)
		default:
		}
		// The errors are ends: EOF, EIO from a terminal that nobody holds, and the deadline.
		n, err := f.Read(buffer)
		spoke = spoke || n > 0
		if n > 0 && !deliver(buffer[:n]) || err != nil {
			break
		}
		if n == len(buffer) && n < maxChunk {
			buffer = make([]byte, 4*n)
			if len(buffer) == maxChunk {
				widenPipe(f)
			}
		}
	}
	s.warn("closing a task's output", f.Close())
	if spoke {
		deliver(nil)
	}
}

// widenPipe only saves context switches, so the kernel is free to refuse, and f need be no pipe.
func widenPipe(f *os.File) {
	_ = control(f, func(fd int) error {
		_, err := unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, 2*maxChunk)
		return err
	})
}

// hurry keeps a pump from waiting on a descriptor that was passed to a process outside the step.
func hurry(f *os.File) {
	_ = f.SetReadDeadline(time.Now().Add(2 * time.Second)) // It fails once the pump has closed the file.
}

// control acts on a file's descriptor, and unlike Fd leaves it in its mode.
func control(f *os.File, act func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	errControl := raw.Control(func(fd uintptr) { err = act(int(fd)) })
	return errors.Join(errControl, err)
}
