package launch

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"skerry/launch/cgroup"
)

const sharedMemoryDir = "/dev/shm"

// segmentPrefixes start the names of what MPI libraries and their transports leave there after a crash.
var segmentPrefixes = []string{
	"sm_segment.", "vader_segment.", "osc_sm.", "osc_rdma.", "open_mpi.", "mpich_shar_tmp", "mpich_shm", "mpich_vci", "Intel_MPI_",
	"shm-col-space-", "ucx_shm_posix_", "psm_shm.", "psm2_shm.", "psm3_shm.", "nccl-", "mv2_shm",
}

// sweepSharedMemory deletes a user's segments that no process has open or
// mapped. Other files stay, since people stage data there for their next job.
func sweepSharedMemory(uid uint32) {
	entries, _ := os.ReadDir(sharedMemoryDir) // A machine without it has nothing to sweep.
	var segments []string
	for _, e := range entries {
		for _, prefix := range segmentPrefixes {
			var stat unix.Stat_t
			if path := sharedMemoryDir + "/" + e.Name(); strings.HasPrefix(e.Name(), prefix) && unix.Lstat(path, &stat) == nil && stat.Uid == uid {
				segments = append(segments, path)
			}
		}
	}
	if len(segments) == 0 {
		return
	}
	var inUse strings.Builder
	for _, pid := range cgroup.AllProcesses() {
		dir := "/proc/" + strconv.Itoa(pid)
		var stat unix.Stat_t
		if unix.Stat(dir, &stat) != nil || stat.Uid != uid {
			continue
		}
		// Descriptors first: a library maps its segment before it closes it. Errors mean that the process has gone.
		fds, _ := os.ReadDir(dir + "/fd")
		for _, fd := range fds {
			target, _ := os.Readlink(dir + "/fd/" + fd.Name())
			inUse.WriteString(target + "\n")
		}
		maps, _ := os.ReadFile(dir + "/maps")
		for line := range strings.Lines(string(maps)) {
			if strings.Contains(line, sharedMemoryDir) {
				inUse.WriteString(line)
			}
		}
	}
	for _, path := range segments {
		if !strings.Contains(inUse.String(), path+"\n") {
			_ = unix.Unlink(path) // It follows no link. Another step's sweep may have come first.
		}
	}
}
