// Package scratch names, makes and removes the directory that each run gets as $SLURM_TMPDIR.
//
// The supervisor makes the directory before the run's first process, and removes it after the last. If that fails,
// as when the job has left a mount there, the supervisor calls [NoteLeftover] and goes on. It may exit soon after,
// so the daemon's [Leftovers] keeps trying, and reports the problem meanwhile.
//
// The user controls everything inside the directory, and may have replaced the directory itself, while the process
// that removes it is root. So [Remove] never follows a link or enters a mount.
package scratch

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"skerry/job"
	"skerry/launch/identity"
	"skerry/launch/protocol"
)

// NewPath names a run's scratch directory in parent, or in /tmp if that is empty.
// Others may write beside it, so the name ends in a part that cannot be guessed.
func NewPath(parent, cluster, node string, id job.ID) string {
	name := fmt.Sprintf("%s.%d.%.8s", protocol.NodePrefix(cluster, node), id, rand.Text())
	return filepath.Join(cmp.Or(parent, "/tmp"), name)
}

// nameEnding matches the job's id and the random part at the end of a name that NewPath made.
var nameEnding = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\.\d+\.[A-Z2-7]{8}$`) })

// Cut looks in a path for the scratch directory of any run on any node of the cluster, and returns what follows it.
func Cut(path, cluster string) (rest string, found bool) {
	prefix := protocol.NodePrefix(cluster, "")
	for _, name := range slices.Backward(strings.Split(filepath.Clean(path), "/")) {
		if strings.HasPrefix(name, prefix) && nameEnding().MatchString(name) {
			return rest, true
		}
		rest = "/" + name + rest
	}
	return "", false
}

// ScriptPath is where a run's batch script is kept. That is beside its scratch directory, which the job expects to
// find empty.
func ScriptPath(dir string) string { return dir + ".script" }

// Make makes a scratch directory that only the user can enter, and its parent if that is missing.
func Make(dir string, user job.User) error {
	err := os.Mkdir(dir, 0o700)
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
			return err
		}
		err = os.Mkdir(dir, 0o700)
	}
	if err != nil || !identity.Privileged() {
		return err
	}
	return os.Lchown(dir, int(user.UID), int(user.GID))
}
