package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/moby/sys/mountinfo"
)

const mountTimeout = 5 * time.Second

// mountProbes holds, by path, the results of the probes that have not come back yet.
// A path has one probe at a time, so a hung mount costs one thread however long it hangs.
type mountProbes map[string]chan string

// check says what is wrong with a mount that the settings require, or nothing.
func (probes mountProbes) check(path string) string {
	if probes[path] == nil {
		result := make(chan string, 1)
		probes[path] = result
		go func() { result <- probeMount(path) }() // Nothing can interrupt it, so nothing waits for it.
	}
	select {
	case sickness := <-probes[path]:
		delete(probes, path)
		return sickness
	case <-time.After(mountTimeout):
		return path + " does not answer"
	}
}

func probeMount(path string) string {
	// Looking inside wakes an automounter. Root may well be refused under root squash, which is an answer too.
	var stat syscall.Statfs_t
	if err := syscall.Statfs(filepath.Clean(path)+"/.", &stat); err != nil && !os.IsPermission(err) {
		return fmt.Sprintf("%s: %v", path, err)
	}
	if mounted, err := mountinfo.Mounted(path); err == nil && !mounted {
		return path + " is not mounted"
	}
	return ""
}
