package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"skerry/internal/wake"
	"skerry/job"
	"skerry/launch/contract"
)

const (
	// leftoversDir has a link to each scratch directory that could not be removed, so that no restart forgets one.
	leftoversDir = "leftovers"
	// retryLeftovers is the pause between two tries, and the least between two looks for new ones.
	retryLeftovers = 2 * time.Second
	// maxLeftoversNamed bounds the lines that one node adds to the status.
	maxLeftoversNamed = 8
)

// noteLeftover is how a supervisor passes a path on to the daemon.
func noteLeftover(dir directory, path string) error {
	if err := os.MkdirAll(dir.path(leftoversDir), 0o700); err != nil {
		return err
	}
	err := os.Symlink(path, filepath.Join(dir.path(leftoversDir), filepath.Base(path)))
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	return err
}

// leftovers goes on trying to remove what jobs left, and says why it cannot.
type leftovers struct {
	dir     string
	changed chan struct{} // Has a token when a run has ended.

	mu       sync.Mutex
	remained []contract.Problem
}

func newLeftovers(dir directory) *leftovers {
	return &leftovers{dir: dir.path(leftoversDir), changed: make(chan struct{}, 1)}
}

func (l *leftovers) troubles() []contract.Problem {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.remained
}

func (l *leftovers) watch(ctx context.Context) {
	for {
		remained := l.retry()
		l.mu.Lock()
		l.remained = remained
		l.mu.Unlock()
		if !wake.After(ctx, retryLeftovers) {
			return
		}
		if len(remained) > 0 {
			continue
		}
		select {
		case <-l.changed:
		case <-ctx.Done():
			return
		}
	}
}

func (l *leftovers) retry() (remained []contract.Problem) {
	notes, err := os.ReadDir(l.dir)
	if unlessMissing(err) != nil {
		return []contract.Problem{describeLeftover(err)}
	}
	for _, note := range notes {
		if err := removeNoted(filepath.Join(l.dir, note.Name())); err != nil {
			remained = append(remained, describeLeftover(err))
		}
	}
	if more := len(remained) - maxLeftoversNamed; more > 0 {
		remained = append(remained[:maxLeftoversNamed], contract.Problem{
			What:   fmt.Sprintf("the scratch directories of %d more ended jobs remain", more),
			Remedy: "`ls -l " + l.dir + "` on that node lists them",
		})
	}
	return remained
}

func removeNoted(note string) error {
	path, err := os.Readlink(note)
	if err != nil {
		return err
	}
	if name := filepath.Base(path); name != filepath.Base(note) || !strings.HasPrefix(name, namePrefix) {
		return fmt.Errorf("%s does not lead to a scratch directory", note)
	}
	if err := removeTree(path); err != nil {
		return err
	}
	return os.Remove(note)
}

func describeLeftover(err error) contract.Problem {
	if failed, ok := errors.AsType[*os.PathError](err); ok && errors.Is(err, errMounted) {
		return contract.Problem{
			What:   "an ended job's scratch directory remains, as something is mounted on " + printableLine(failed.Path),
			Remedy: "unmount it on that node, and the rest is removed",
		}
	}
	return contract.Problem{
		What:   "an ended job's scratch directory remains: " + printableLine(err.Error()),
		Remedy: "remove it by hand on that node",
	}
}

// printableLine is for text with names that a user chose.
func printableLine(text string) string { return job.Printable(oneLine(text)) }
