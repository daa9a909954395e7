package container

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"skerry/job"
)

const (
	// A step's container outlives its srun by a moment, so the next step waits a little for a name that is in use.
	nameTimeout      = 5 * time.Second
	namePollInterval = 20 * time.Millisecond
)

// jobDirs is the directory in which a job's containers on one node keep their files. It goes with the job's scratch.
//
//	step_N, step_N.lock   what one step needs, and the lock that it holds while it runs
//	HASH.image            a link to the image of the container, or of the pull, whose name has that hash
//	HASH, HASH.lock       what was written in that container, and the lock of those who use it
type jobDirs string

// claimStep makes a step's directory. It first removes those of the steps that have ended, whose helpers were killed
// and may have left an unpacked image each.
func (d jobDirs) claimStep(step job.StepID) (dir string, lock *os.File, err error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return "", nil, err
	}
	entries, _ := os.ReadDir(string(d)) // What is missed goes at the job's end.
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), "step_") {
			continue
		}
		other := filepath.Join(string(d), entry.Name())
		if ended, err := lockFile(other+".lock", os.O_RDWR, exclusive|noWait); err == nil {
			_ = errors.Join(removeTree(other), os.Remove(ended.Name()), ended.Close()) // The same holds here.
		}
	}
	dir = filepath.Join(string(d), "step_"+step.String())
	lock, err = lockFile(dir+".lock", os.O_RDWR|os.O_CREATE, exclusive)
	if err != nil {
		return "", nil, err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", nil, err
	}
	return dir, lock, linkHelper(dir)
}

// removeTree is os.RemoveAll for a tree with directories that even their owner may not change, as images have.
func removeTree(root string) error {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // If it matters, the removal tells.
		}
		return nil
	})
	return os.RemoveAll(root)
}

// hashOf makes a file's name from any text.
func hashOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

func (d jobDirs) named(name string) string { return filepath.Join(string(d), hashOf(name)) }

func (d jobDirs) imageNamed(name string) (image string, known bool) {
	image, err := os.Readlink(d.named(name) + ".image")
	return image, err == nil
}

// nameImage does nothing for an empty name, or for one that is taken.
func (d jobDirs) nameImage(name, image string) error {
	if name == "" {
		return nil
	}
	if err := os.Symlink(image, d.named(name)+".image"); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// claimChanges locks the directory with what was written in a named container, since an overlay that is changed from
// two sides is ruined. It returns no lock if the step only reads, and nothing was ever written.
func (d jobDirs) claimChanges(name string, writable bool) (dir string, lock *os.File, err error) {
	dir = d.named(name)
	kind := shared
	if writable {
		kind = exclusive
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return "", nil, err
		}
	} else if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return "", nil, nil
	}
	for deadline := time.Now().Add(nameTimeout); time.Now().Before(deadline); time.Sleep(namePollInterval) {
		lock, err = lockFile(dir+".lock", os.O_RDWR|os.O_CREATE, kind|noWait)
		if !errors.Is(err, errLocked) {
			return dir, lock, err
		}
	}
	return "", nil, fmt.Errorf("another step is using the container %.60q, and one that is written to serves "+
		"one step at a time; wait for that step, or choose another --container-name", name)
}
