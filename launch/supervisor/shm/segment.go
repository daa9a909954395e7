package shm

import (
	"maps"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	shmDir = "/dev/shm"
	// maxSegments bounds those that are remembered for one step. Any more stay after it.
	maxSegments = 4096
)

// libraryName matches the whole names of what MPI libraries and their transports leave after a crash.
// Like the next, it is compiled at its first use, or every command would pay for that as it starts.
var libraryName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(` + strings.Join([]string{
		`(sm_segment|vader_segment|osc_sm|osc_rdma)\..+\.\d+`, // These have the host's name and then numbers.
		`open_mpi\.\d{4}`,
		`(mpich_shar_tmp|Intel_MPI_|nccl-)[[:alnum:]]{6}`, // These come from mkstemp.
		`mpich_(shm|vci)_[[:xdigit:]]+_\d+`,
		`nccl-shm-(\w+-)?(send|recv)-[-[:xdigit:]]+`,
		`ucx_shm_posix_[[:xdigit:]]+`,
		`psm[23]?_shm\.[-.:x[:xdigit:]]+`,
		`(shm-col-space-|mv2_shm).*\d`,
	}, "|") + `)$`)
})

// chosenName matches names that a person may have chosen, such as nccl-master.
// Of mkstemp's names, only one in two hundred looks like that.
var chosenName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(Intel_MPI_|nccl-)[a-z]{6}$`) })

func isSegmentName(name string) bool {
	return libraryName().MatchString(name) && !chosenName().MatchString(name)
}

// segment is a file in shmDir. Its inode tells it from another that had the name.
type segment struct {
	name  string
	inode uint64
}

func segmentOf(info os.FileInfo) segment {
	return segment{info.Name(), info.Sys().(*syscall.Stat_t).Ino}
}

func (s segment) path() string { return shmDir + "/" + s.name }

func (s segment) exists() bool {
	info, err := os.Lstat(s.path())
	return err == nil && segmentOf(info) == s
}

// removeIfUnused asks for a write lease, which the kernel grants only if no process of any namespace has the file
// open or mapped.
func (s segment) removeIfUnused() {
	fd, err := unix.Open(s.path(), unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer func() { _ = unix.Close(fd) }()
	const executable = 0o111
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Ino != s.inode || stat.Mode&executable != 0 {
		return
	}
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_WRLCK); err == nil {
		_ = os.Remove(s.path())
	}
}

// segmentSet is the segments that are known to be a step's.
type segmentSet map[segment]bool

// add makes room in a full set by dropping the segments that are gone.
func (set segmentSet) add(s segment) {
	if len(set) >= maxSegments {
		maps.DeleteFunc(set, func(old segment, _ bool) bool { return !old.exists() })
	}
	if len(set) < maxSegments {
		set[s] = true
	}
}

func (set segmentSet) removeUnused() {
	for s := range set {
		s.removeIfUnused()
	}
}
