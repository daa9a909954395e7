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

const (
	// maxHeld bounds the unfinished lines that srun holds for one file.
	maxHeld = 32 << 20
	// maxMessages bounds the messages that wait for a stalled stderr, and those remembered as said. More are dropped.
	maxMessages = 4096
)

// console is where a step's streams end on srun's machine.
type console struct {
	input    io.Reader   // Nil if the nodes open it themselves.
	printers [3]*printer // By stream; both may be one.
	own      *printer    // Of srun's stderr, which may be one of those.
	opened   []*os.File
	newline  string
	lost     atomic.Bool

	job     *job.Job
	scratch string                     // The run's, if srun is inside it.
	shared  map[*os.File]*atomic.Int64 // The bytes written to each file that other elements may write to.

	mu      sync.Mutex
	said    map[string]bool
	queue   []string
	talking chan struct{} // Closed when the queue has been printed.
}

// openConsole calls unread with each stream whose reader goes away.
func openConsole(c SessionConfig, unread func(stream int)) (*console, error) {
	k := &console{said: map[string]bool{}, newline: "\n", job: c.Job, scratch: os.Getenv("SLURM_TMPDIR")}
	k.shared = map[*os.File]*atomic.Int64{}
	if c.Step.Options.Terminal != nil {
		k.newline = "\r\n" // srun's terminal is raw.
	}
	failure := refuseOverwrite(c)
	files := [3]*os.File{stdout: c.Stdout, stderr: c.Stderr}
	writers := [3]int{}
	for stream := range files {
		r := routeOf(c.Job, c.Step, stream)
		writers[stream] = c.Step.Tasks()
		if r.rank != nil {
			writers[stream] = 1
		}
		if stream == stdin && r.pattern == "" {
			k.input = c.Stdin
		}
		if r.pattern == "" || r.onNode || failure != nil { // A step that cannot run empties no more files.
			continue
		}
		path := r.path(c.Job, c.Step, job.Place{})
		f, err := openMakingDirs(c, path, openFlag(c.Job, c.Step, stream))
		if err != nil {
			failure = unusableFile(stream, path, err)
			continue
		}
		k.opened = append(k.opened, f)
		files[stream] = f
		if stream == stdin {
			k.input = f
		}
		if mayBeShared(c.Job, c.Step, stream) {
			k.shared[f] = new(atomic.Int64)
			if err := emptyIfStale(f, c.Job, k.scratch); err != nil {
				failure = unusableFile(stream, path, err)
			}
		}
	}
	if sameFile(files[stdout], files[stderr]) {
		k.printers[stdout] = newPrinter(c.Step, max(writers[stdout], writers[stderr]), maxHeld, k.writer(files[stdout], func() { unread(stdout); unread(stderr) }))
		k.printers[stderr] = k.printers[stdout]
	} else {
		for _, stream := range []int{stdout, stderr} {
			k.printers[stream] = newPrinter(c.Step, writers[stream], maxHeld, k.writer(files[stream], func() { unread(stream) }))
		}
	}
	k.own = k.printers[stderr]
	if files[stderr] != c.Stderr {
		k.own = newPrinter(c.Step, 1, maxHeld, k.writer(c.Stderr, func() {}))
	}
	return k, failure
}

// refuseOverwrite returns an error if a file that srun would write is the step's input, or srun's own.
func refuseOverwrite(c SessionConfig) error {
	var inputs Inputs
	for _, stream := range []int{stdout, stderr} {
		r := routeOf(c.Job, c.Step, stream)
		if r.pattern == "" || r.onNode {
			continue
		}
		if inputs == nil {
			inputs = append(inputsOf(c.Job, c.Step), ownInput(c)...)
		}
		if err := inputs.Refuse(stream, r.path(c.Job, c.Step, job.Place{})); err != nil {
			return err
		}
	}
	return nil
}

func ownInput(c SessionConfig) (inputs Inputs) {
	if routeOf(c.Job, c.Step, stdin).pattern == "" {
		inputs.Add("/proc/self/fd/0")
	}
	return inputs
}

func openMakingDirs(c SessionConfig, path string, flag int) (*os.File, error) {
	if dir, _ := filepath.Split(path); flag&os.O_CREATE != 0 && dir != "" {
		if err := MakeDirs(dir, 0o777, c.Step.Options.WorkDir, c.Job.Request.WorkDir); err != nil {
			return nil, err
		}
	}
	return os.OpenFile(path, flag, 0o666)
}

func sameFile(a, b *os.File) bool {
	first, errFirst := a.Stat()
	second, errSecond := b.Stat()
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// writer carries on after an error, as a full disk may clear.
func (k *console) writer(f *os.File, unread func()) func([]byte) {
	unread = sync.OnceFunc(unread)
	widen := sync.OnceFunc(func() { widenPipe(f) })
	return func(text []byte) {
		if len(text) >= maxChunk/2 {
			widen()
		}
		n, err := f.Write(text)
		if written := k.shared[f]; written != nil {
			written.Add(int64(n))
		}
		if errors.Is(err, unix.EPIPE) {
			unread()
		} else if err != nil && !k.lost.Swap(true) {
			k.Say(job.Printable(fmt.Sprintf("srun: error: output is being lost: %v", err)))
		}
	}
}

// Say prints a line on srun's stderr between the tasks' lines, unless it has been said before. It never blocks.
func (k *console) Say(line string) { k.say(line, true) }

// SayAgain is Say for a line that may repeat.
func (k *console) SayAgain(line string) { k.say(line, false) }

func (k *console) say(line string, once bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if once && k.said[line] || len(k.queue) >= maxMessages {
		return
	}
	if len(k.said) < maxMessages {
		k.said[line] = true
	}
	k.queue = append(k.queue, line)
	if k.talking == nil {
		k.talking = make(chan struct{})
		go k.talk()
	}
}

func (k *console) talk() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for len(k.queue) > 0 {
		line := k.queue[0]
		k.queue = k.queue[1:]
		k.mu.Unlock()
		k.own.print(ownLines, []byte(line+k.newline))
		k.mu.Lock()
	}
	close(k.talking)
	k.talking = nil
}

func (k *console) awaitSilence() {
	k.mu.Lock()
	talking := k.talking
	k.mu.Unlock()
	if talking != nil {
		<-talking
	}
}

func (k *console) close(ctx context.Context) (complete bool) {
	done := make(chan struct{})
	go func() { // It is left behind only by an srun that is about to exit.
		defer close(done)
		k.printers[stdout].close()
		k.printers[stderr].close()
		for _, f := range k.opened {
			if written := k.shared[f]; written != nil {
				noteIfAlone(f, written.Load(), k.job, k.scratch)
			}
			if err := f.Close(); err != nil {
				k.lost.Store(true)
				k.Say(job.Printable(fmt.Sprintf("srun: error: output may be lost: %v", err)))
			}
		}
		k.awaitSilence()
		k.own.close()
	}()
	select {
	case <-done:
		return !k.lost.Load()
	case <-ctx.Done():
		return false
	}
}
