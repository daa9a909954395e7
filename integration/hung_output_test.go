package integration

import (
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

// stallingFS is a file system whose writes and closes can be made to wait, as those of NFS do without its server.
type stallingFS struct {
	fuse.RawFileSystem
	stalled atomic.Bool
	waiting atomic.Int32
	resumed chan struct{}
}

func (s *stallingFS) wait() {
	if s.stalled.Load() {
		s.waiting.Add(1)
		<-s.resumed
	}
}

func (s *stallingFS) Writev(cancel <-chan struct{}, in *fuse.WriteIn, data [][]byte) (uint32, fuse.Status) {
	s.wait()
	return s.RawFileSystem.Writev(cancel, in, data)
}

func (s *stallingFS) Flush(cancel <-chan struct{}, in *fuse.FlushIn) fuse.Status {
	s.wait()
	return s.RawFileSystem.Flush(cancel, in)
}

func (s *stallingFS) resume() {
	if s.stalled.Swap(false) {
		close(s.resumed)
	}
}

// mountStalling serves a new directory at dir on the host, until the host goes.
func mountStalling(t *testing.T, h *lab.Host, dir string) *stallingFS {
	t.Helper()
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	if err != nil {
		testneed.Lacks(t, "/dev/fuse")
	}
	defer device.Close()
	mount := h.Command("sh", "-ec",
		`mkdir "$0"; mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0,allow_other stalling "$0"`, dir)
	mount.ExtraFiles = []*os.File{device}
	if output, err := mount.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	root, err := fs.NewLoopbackRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	// The server closes the descriptor that it is given.
	fd, _, errno := syscall.Syscall(syscall.SYS_FCNTL, device.Fd(), syscall.F_DUPFD_CLOEXEC, 0)
	if errno != 0 {
		t.Fatal(errno)
	}
	s := &stallingFS{RawFileSystem: fs.NewNodeFS(root, &fs.Options{}), resumed: make(chan struct{})}
	options := &fuse.MountOptions{DisabledCapabilities: fuse.CAP_PASSTHROUGH}
	server, err := fuse.NewServer(s, fmt.Sprint("/dev/fd/", fd), options)
	if err != nil {
		t.Fatal(err)
	}
	go server.Serve()
	t.Cleanup(s.resume)
	return s
}

func TestOutputOnAHungFileSystemHoldsUpOnlyItsOwnStep(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	n1 := c.Host("n1")
	mount := mountStalling(t, n1, "/var/tmp/nfs")
	id := n1.Submit(`-n2 --wrap 'srun -o /var/tmp/nfs/out.%N sh -c "echo before; gate go; echo after"'`)
	n1.Becomes("xargs </var/tmp/nfs/out.n1", "before before")

	mount.stalled.Store(true)
	n1.Must("touch go")
	lab.Eventually(t, func() error {
		if mount.waiting.Load() == 0 {
			return fmt.Errorf("job %s has not written", id)
		}
		return nil
	})
	requireRanOnce(n1, n1.Submit(countingJob))
	n1.Prints("srun echo free", "free")

	n1.Prints("squeue -h -o %T -j "+id, "RUNNING")
	mount.resume()
	n1.Reaches(id, "COMPLETED")
	n1.Prints("xargs </var/tmp/nfs/out.n1", "before before after after")
}
