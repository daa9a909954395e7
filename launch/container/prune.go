package container

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// These bound a user's cache. An image that a container is using is kept whatever they say.
const (
	maxCacheBytes = 50 << 30
	maxUnusedTime = 30 * 24 * time.Hour
)

// prune removes the images that were last asked for longest ago, until the rest are within the bounds. The caller has
// the lock of one key. What fails or is busy is left for the next time.
func (c *cache) prune(now time.Time, heldKey string) {
	type image struct {
		version
		key   string
		bytes int64
	}
	var images []image
	var total int64
	dirs, _ := os.ReadDir(c.dir)
	for _, dir := range dirs {
		key := dir.Name()
		if len(key) != len(heldKey) {
			continue
		}
		e := readEntry(filepath.Join(c.dir, key))
		if len(e.versions) == 0 {
			c.remove(key, "", heldKey) // Its first pull was killed, or is going on and has the lock.
		}
		for _, v := range e.versions {
			if info, err := os.Stat(e.path(v)); err == nil {
				images = append(images, image{version: v, key: key, bytes: info.Size()})
				total += info.Size()
			}
		}
	}
	slices.SortFunc(images, func(a, b image) int { return a.Current.Compare(b.Current) })
	for _, oldest := range images {
		isDue := total > c.maxBytes || now.Sub(oldest.Current) > maxUnusedTime
		if isDue && c.remove(oldest.key, oldest.File, heldKey) {
			total -= oldest.bytes
		}
	}
}

// remove tidies an entry without the version that has this file, and reports whether that is gone.
func (c *cache) remove(key, file, heldKey string) bool {
	if c.lockPath(key) != c.lockPath(heldKey) {
		lock, err := lockFile(c.lockPath(key), os.O_RDWR|os.O_CREATE, exclusive|noWait)
		if err != nil {
			return false
		}
		defer lock.Close()
	}
	e := readEntry(filepath.Join(c.dir, key))
	if index := slices.IndexFunc(e.versions, func(v version) bool { return v.File == file }); index >= 0 {
		unused, err := lockFile(e.path(e.versions[index]), os.O_RDWR, exclusive|noWait)
		if err != nil {
			return false
		}
		e.versions = slices.Delete(e.versions, index, index+1)
		if errors.Join(unused.Close(), e.save()) != nil {
			return false
		}
	}
	return e.tidy() == nil
}
