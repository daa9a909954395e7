package scratch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"skerry/internal/wake"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/launch/protocol"
)

const (
	// leftoversDir has a link to each scratch directory that could not be removed, so that no restart forgets one.
	leftoversDir = "leftovers"
	// retryInterval is the pause between two tries, and the least between two looks for new leftovers.
	retryInterval = 2 * time.Second
	// maxLeftoversNamed bounds the lines that one node adds to the status.
	maxLeftoversNamed = 8
)

// NoteLeftover is how a supervisor passes a path that it could not remove on to the daemon.
func NoteLeftover(dir protocol.Dir, path string) error {
	links := dir.Path(leftoversDir)
	if err := os.MkdirAll(links, 0o700); err != nil {
		return err
	}
	err := os.Symlink(path, filepath.Join(links, filepath.Base(path)))
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// Leftovers goes on trying to remove what supervisors could not, and says why it cannot either.
type Leftovers struct {
	links    string        // It is the path of leftoversDir.
	runEnded chan struct{} // It has a token when there may be a new link.

	mu       sync.Mutex
	problems []contract.Problem
}

// NewLeftovers looks after the leftovers of the supervisors in dir, once Watch is called.
func NewLeftovers(dir protocol.Dir) *Leftovers {
	return &Leftovers{links: dir.Path(leftoversDir), runEnded: make(chan struct{}, 1)}
}

// RunEnded has Watch look for new leftovers. It never blocks.
func (l *Leftovers) RunEnded() { wake.Nudge(l.runEnded) }

// Problems describes what remained after the last try.
func (l *Leftovers) Problems() []contract.Problem {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.problems
}

// Watch keeps trying until ctx ends. It may hang for longer, if a file system does.
func (l *Leftovers) Watch(ctx context.Context) {
	for {
		problems := l.removeAll()
		l.mu.Lock()
		l.problems = problems
		l.mu.Unlock()
		if !wake.After(ctx, retryInterval) {
			return
		}
		if len(problems) > 0 {
			continue
		}
		select {
		case <-l.runEnded:
		case <-ctx.Done():
			return
		}
	}
}

func (l *Leftovers) removeAll() []contract.Problem {
	links, err := os.ReadDir(l.links)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return []contract.Problem{describeLeftover(err)}
	}
	var problems []contract.Problem
	for _, link := range links {
		if err := removeLinked(filepath.Join(l.links, link.Name())); err != nil {
			problems = append(problems, describeLeftover(err))
		}
	}
	if more := len(problems) - maxLeftoversNamed; more > 0 {
		problems = append(problems[:maxLeftoversNamed], contract.Problem{
			What:   fmt.Sprintf("the scratch directories of %d more ended jobs remain", more),
			Remedy: "`ls -l " + l.links + "` on that node lists them",
		})
	}
	return problems
}

// removeLinked removes the scratch directory that a link leads to, and then the link.
func removeLinked(link string) error {
	path, err := os.Readlink(link)
	if err != nil {
		return err
	}
	name := filepath.Base(path)
	if name != filepath.Base(link) || !strings.HasPrefix(name, protocol.NamePrefix) {
		return fmt.Errorf("%s does not lead to a scratch directory", link)
	}
	if err := Remove(path); err != nil {
		return err
	}
	return os.Remove(link)
}

func describeLeftover(err error) contract.Problem {
	if failure, ok := errors.AsType[*os.PathError](err); ok && errors.Is(err, errMounted) {
		return contract.Problem{
			What: "an ended job's scratch directory remains, as something is mounted on " +
				printableLine(failure.Path),
			Remedy: "unmount it on that node, and the rest is removed",
		}
	}
	return contract.Problem{
		What:   "an ended job's scratch directory remains: " + printableLine(err.Error()),
		Remedy: "remove it by hand on that node",
	}
}

// printableLine is for text with names that a user chose.
func printableLine(text string) string { return job.Printable(contract.OneLine(text)) }
