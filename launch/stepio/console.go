package stepio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"skerry/job"
)

// maxBufferedOutput bounds the unfinished lines that srun keeps for one file.
const maxBufferedOutput = 32 << 20

// console is where a step's streams end on srun's machine: srun's own streams, or the files that srun opens for them.
// Only outputLost, and what is inside the printers and the notices, changes after openConsole.
type console struct {
	config ClientConfig
	routes [3]route
	// input is what the tasks are to read. It is nil if the nodes open that themselves.
	input io.Reader
	// printers has one for stdout and one for stderr, by stream. They are the same if both lead to one file.
	printers [3]*printer
	// notices has srun's own lines, which go to its stderr wherever that of the tasks goes.
	notices *noticeQueue
	// opened lists the files that the console has opened, and must close.
	opened []*os.File
	// outputLost is set once any output could not be written, here or on a node.
	outputLost atomic.Bool

	// writtenToShared counts the bytes written to each file that other elements of the array may write to as well.
	writtenToShared map[*os.File]*atomic.Int64
	// notes is where the run remembers which of those files it wrote alone.
	notes outputNotes
}

// openConsole opens the step's files. It returns a console that works even with an error, using srun's own streams for
// the files that it did not open. It calls onBrokenPipe once for each stream whose reader goes away.
func openConsole(config ClientConfig, onBrokenPipe func(stream int)) (*console, error) {
	c := &console{
		config:          config,
		routes:          routesOf(config.Job, config.Step),
		writtenToShared: map[*os.File]*atomic.Int64{},
		notes:           outputNotes{scratch: os.Getenv("SLURM_TMPDIR")},
	}
	if !c.routes[stdin].hasFile() {
		c.input = config.Stdin
	}
	files := [3]*os.File{stdout: config.Stdout, stderr: config.Stderr}
	err := c.openFiles(&files)
	if files[stdin] != nil {
		c.input = files[stdin]
	}
	c.makePrinters(files, onBrokenPipe)
	return c, err
}

// openFiles opens each file that is srun's to open, and puts it in files.
// It stops at the first error, so that a step which cannot run empties no more files.
func (c *console) openFiles(files *[3]*os.File) error {
	if err := c.checkOutputsAreNotInputs(); err != nil {
		return err
	}
	for stream, route := range c.routes {
		if !route.hasFileOnSrun() {
			continue
		}
		path := route.path(job.Place{})
		file, err := c.openFile(path, route.openFlag())
		if err != nil {
			return asFileError(stream, path, err)
		}
		c.opened = append(c.opened, file)
		files[stream] = file
		if !route.mayBeSharedInArray() {
			continue
		}
		c.writtenToShared[file] = new(atomic.Int64)
		if err := emptyIfStale(file, c.config.Job, c.notes); err != nil {
			return asFileError(stream, path, err)
		}
	}
	return nil
}

// checkOutputsAreNotInputs returns an error if a file that srun would write is what any of the step's tasks reads.
func (c *console) checkOutputsAreNotInputs() error {
	if !c.routes[stdout].hasFileOnSrun() && !c.routes[stderr].hasFileOnSrun() {
		return nil
	}
	inputs := c.routes[stdin].inputFiles()
	if !c.routes[stdin].hasFile() {
		inputs.Add("/proc/self/fd/0") // The shell may have redirected srun's own input from a file.
	}
	for _, stream := range outputStreams {
		route := c.routes[stream]
		if !route.hasFileOnSrun() {
			continue
		}
		if err := inputs.CheckOutput(stream, route.path(job.Place{})); err != nil {
			return err
		}
	}
	return nil
}

// openFile makes the missing directories of a file that it may create.
func (c *console) openFile(path string, flag int) (*os.File, error) {
	dir, _ := filepath.Split(path)
	if flag&os.O_CREATE != 0 && dir != "" {
		if err := MakeDirs(dir, 0o777, c.config.Step.Options.WorkDir, c.config.Job.Request.WorkDir); err != nil {
			return nil, err
		}
	}
	return os.OpenFile(path, flag, 0o666)
}

// makePrinters makes one printer for each file, since only one printer can keep the lines in a file whole.
func (c *console) makePrinters(files [3]*os.File, onBrokenPipe func(stream int)) {
	if isSameFile(files[stdout], files[stderr]) {
		writers := max(c.routes[stdout].taskCount(), c.routes[stderr].taskCount())
		c.printers[stdout] = c.printerFor(files[stdout], writers, func() {
			onBrokenPipe(stdout)
			onBrokenPipe(stderr)
		})
		c.printers[stderr] = c.printers[stdout]
	} else {
		for _, stream := range outputStreams {
			writers := c.routes[stream].taskCount()
			c.printers[stream] = c.printerFor(files[stream], writers, func() { onBrokenPipe(stream) })
		}
	}
	ownStderr := c.printers[stderr]
	if files[stderr] != c.config.Stderr {
		ownStderr = c.printerFor(c.config.Stderr, 1, func() {})
	}
	c.notices = newNoticeQueue(ownStderr, c.config.Step.Options.Terminal != nil)
}

func isSameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// printerFor makes a printer that goes on writing after an error, since a full disk may get room again.
func (c *console) printerFor(file *os.File, writers int, onBrokenPipe func()) *printer {
	reportBrokenPipeOnce := sync.OnceFunc(onBrokenPipe)
	enlargeOnce := sync.OnceFunc(func() { enlargePipe(file) })
	write := func(text []byte) {
		if isBulk := len(text) >= maxOutputChunk/2; isBulk {
			enlargeOnce()
		}
		size, err := file.Write(text)
		if written := c.writtenToShared[file]; written != nil {
			written.Add(int64(size))
		}
		if errors.Is(err, unix.EPIPE) {
			reportBrokenPipeOnce()
		} else if err != nil {
			c.reportFailedWrite(err)
		}
	}
	return newPrinter(c.config.Step, writers, maxBufferedOutput, write)
}

// reportFailedWrite tells the user, unless a loss of output has been reported already.
func (c *console) reportFailedWrite(err error) {
	if wasLost := c.outputLost.Swap(true); !wasLost {
		c.notices.addOnce(job.Printable(fmt.Sprintf("srun: error: output is being lost: %v", err)))
	}
}

// close prints what is left and closes the files, unless ctx ends first. It reports whether all output was written.
func (c *console) close(ctx context.Context) (complete bool) {
	done := make(chan struct{})
	go func() { // If ctx ends first, this goroutine is left behind in an srun that is about to exit.
		defer close(done)
		c.printers[stdout].close()
		c.printers[stderr].close()
		for _, file := range c.opened {
			c.closeFile(file)
		}
		c.notices.close()
	}()
	select {
	case <-done:
		return !c.outputLost.Load()
	case <-ctx.Done():
		return false
	}
}

func (c *console) closeFile(file *os.File) {
	if written := c.writtenToShared[file]; written != nil {
		c.notes.addIfWrittenAlone(file, written.Load(), c.config.Job)
	}
	if err := file.Close(); err != nil {
		c.outputLost.Store(true)
		c.notices.addOnce(job.Printable(fmt.Sprintf("srun: error: output may be lost: %v", err)))
	}
}
