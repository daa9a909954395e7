package container

// This file keeps the images that a user has pulled. Several nodes may share the directory, which contains:
//
//	locks/XX          locked by whoever reads or changes an entry whose name starts with XX
//	KEY/              the entry of one reference
//	KEY/versions.json what the reference has stood for, oldest first
//	KEY/N.sif         one of those, which each container that uses it holds a shared lock on
//	KEY/runtime/      Apptainer's own cache, cut down to a link to the newest, so that it pulls only what has changed

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"skerry/job"
)

// cache is a user's images.
type cache struct {
	dir      string
	maxBytes int64
	notify   func(format string, args ...any)
	// fetch has Apptainer look the reference up, and leave its image in a cache of its own unless that has it.
	fetch func(runtimeCache string) error
}

// entry is what the cache has of one reference. Only the holder of its lock may use it.
type entry struct {
	dir      string
	versions []version
}

// version is one image that a reference has stood for.
type version struct {
	File string `json:"file"`
	// Current is the latest time at which the reference is known to have stood for it.
	Current time.Time `json:"current"`
}

// open returns the first image that a reference is known to have stood for at asOf or later, and asks the registry
// only if there is none. So all nodes, steps and elements of a job get the same one, and none gets an outdated one.
// The image stays in the cache for as long as the file is open.
func (c *cache) open(reference job.Reference, asOf time.Time) (*os.File, error) {
	key := hashOf(runtime.GOARCH + " " + reference.URI)
	if err := c.makeDirs(); err != nil {
		return nil, err
	}
	lock, err := lockFile(c.lockPath(key), os.O_RDWR|os.O_CREATE, exclusive)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	e := readEntry(filepath.Join(c.dir, key))
	index := slices.IndexFunc(e.versions, func(v version) bool { return !v.Current.Before(asOf) })
	if index >= 0 {
		return lockFile(e.path(e.versions[index]), os.O_RDONLY, shared)
	}
	if err := c.refresh(e, reference, asOf); err != nil {
		_ = e.tidy() // The first error says more.
		return nil, err
	}
	image, err := lockFile(e.path(e.versions[len(e.versions)-1]), os.O_RDONLY, shared)
	if err == nil {
		c.prune(time.Now(), key)
	}
	return image, err
}

// makeDirs refuses a cache that another user owns, who could put any image in it. That comes about where a site gives
// everyone the same APPTAINER_CACHEDIR.
func (c *cache) makeDirs() error {
	if err := os.MkdirAll(filepath.Join(c.dir, "locks"), 0o700); err != nil {
		return err
	}
	for _, dir := range []string{filepath.Dir(c.dir), c.dir} {
		info, err := os.Stat(dir)
		if err != nil {
			return err
		}
		if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != os.Getuid() && owner != 0 {
			return &fs.PathError{Op: "use", Path: dir, Err: errors.New("it belongs to another user")}
		}
	}
	return nil
}

// lockPath is shared by some entries, which bounds the locks without any having to be removed.
func (c *cache) lockPath(key string) string { return filepath.Join(c.dir, "locks", key[:2]) }

// refresh makes the entry's last version what the reference stands for now.
func (c *cache) refresh(e *entry, reference job.Reference, asOf time.Time) error {
	now := time.Now()
	if now.Before(asOf) { // That time is by the leader's clock.
		now = asOf
	}
	if len(e.versions) == 0 {
		c.notify("pulling %s", reference.URI)
	}
	if len(e.versions) == 0 || !reference.Pinned {
		if err := e.tidy(); err != nil { // A pull may have been killed.
			return err
		}
		if err := os.MkdirAll(e.runtimeCache(), 0o700); err != nil {
			return err
		}
		if err := c.fetch(e.runtimeCache()); err != nil {
			return err
		}
		return e.takeFetched(now)
	}
	e.versions[len(e.versions)-1].Current = now
	return e.save()
}

// readEntry leaves out whatever is damaged or has been removed by hand, so that it is pulled again.
func readEntry(dir string) *entry {
	e := &entry{dir: dir}
	text, err := os.ReadFile(e.indexPath())
	if err != nil || json.Unmarshal(text, &e.versions) != nil {
		e.versions = nil
	}
	e.versions = slices.DeleteFunc(e.versions, func(v version) bool {
		info, err := os.Stat(e.path(v))
		return err != nil || !info.Mode().IsRegular()
	})
	return e
}

func (e *entry) indexPath() string     { return filepath.Join(e.dir, "versions.json") }
func (e *entry) runtimeCache() string  { return filepath.Join(e.dir, "runtime") }
func (e *entry) path(v version) string { return filepath.Join(e.dir, filepath.Base(v.File)) }

func (e *entry) save() error {
	text, err := json.Marshal(e.versions)
	if err != nil {
		return err
	}
	return renameio.WriteFile(e.indexPath(), text, 0o600, renameio.WithTempDir(e.dir))
}

// takeFetched makes a new version of the image that Apptainer has left in its cache. If it left none, it has found its
// link to the newest still good.
func (e *entry) takeFetched(now time.Time) error {
	var fetched string
	err := filepath.WalkDir(e.runtimeCache(), func(path string, file fs.DirEntry, err error) error {
		if err == nil && file.Type().IsRegular() && isSIF(path) {
			fetched = path
		}
		return err
	})
	switch {
	case err != nil:
		return err
	case fetched != "":
		added := version{File: fmt.Sprint(time.Now().UnixNano(), ".sif")}
		if err := moveDurably(fetched, e.path(added)); err != nil {
			return err
		}
		if err := os.Symlink(e.path(added), fetched); err != nil {
			return err
		}
		e.versions = append(e.versions, added)
	case len(e.versions) == 0:
		return errors.New("apptainer left no image in its cache")
	}
	e.versions[len(e.versions)-1].Current = now
	if err := e.save(); err != nil {
		return err
	}
	return e.tidy()
}

// moveDurably keeps a crash from leaving a file that has its name and lacks its contents.
func moveDurably(from, to string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Sync(); err != nil {
		return err
	}
	return os.Rename(from, to)
}

// tidy removes every file but the versions, their list, and the link to the newest.
func (e *entry) tidy() error {
	if len(e.versions) == 0 {
		return removeTree(e.dir)
	}
	newest := e.path(e.versions[len(e.versions)-1])
	return filepath.WalkDir(e.dir, func(path string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() || path == e.indexPath() {
			return err
		}
		target, _ := os.Readlink(path) // It is empty for what is no link.
		isVersion := slices.ContainsFunc(e.versions, func(v version) bool { return e.path(v) == path })
		if isVersion || target == newest {
			return nil
		}
		return os.Remove(path)
	})
}
