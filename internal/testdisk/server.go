package testdisk

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

const (
	serverVariable = "SKERRY_TEST_DISK"
	powerOn        = "on"
	powerOff       = "off"
)

// Serve returns at once, unless [Mount] started this process. Then it serves the disk until its input ends.
func Serve() {
	if os.Getenv(serverVariable) == "" {
		return
	}
	if err := serve(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "serving the test's disk:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve(mount, seedText string) error {
	seed, err := strconv.ParseUint(seedText, 10, 64)
	if err != nil {
		return err
	}
	root := &fs.Inode{}
	options := &fs.Options{MountOptions: fuse.MountOptions{DirectMountStrict: true, DisableXAttrs: true}}
	if _, err := fs.Mount(mount, root, options); err != nil {
		return err
	}
	defer func() { _ = syscall.Unmount(mount, syscall.MNT_DETACH) }() // The test has usually done so.
	random := rand.New(rand.NewPCG(seed, 0))
	stored := newContent(true, state{})
	var current *boot
	for {
		fmt.Println("ready")
		var verb, name string
		var latency int64
		if _, err := fmt.Scanln(&verb, &name, &latency); err != nil {
			return nil
		}
		if verb == powerOn {
			current = &boot{latency: time.Duration(latency)}
			current.attach(root, name, stored)
			continue
		}
		current.mu.Lock()
		current.cut = true
		stored = stored.survivor(random)
		current.mu.Unlock()
		root.GetChild(name).RmAllChildren()
	}
}

// boot is the disk between one power-on and the next cut.
type boot struct {
	latency time.Duration

	mu  sync.Mutex // Also guards all content.
	cut bool
}

func (b *boot) attach(parent *fs.Inode, name string, c *content) {
	inode := parent.NewPersistentInode(context.Background(), &node{boot: b, content: c}, fs.StableAttr{Mode: c.mode()})
	parent.AddChild(name, inode, true)
	for name, child := range c.current.entries {
		b.attach(inode, name, child)
	}
}

// powered runs an operation unless the power has gone.
func (b *boot) powered(operation func()) syscall.Errno {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cut {
		return syscall.EIO
	}
	operation()
	return fs.OK
}

func (c *content) mode() uint32 {
	if c.isDir {
		return syscall.S_IFDIR
	}
	return syscall.S_IFREG
}

// node serves one file or directory. The library looks names up and lists them from its own tree.
type node struct {
	fs.Inode
	boot    *boot
	content *content
}

func (n *node) Getattr(_ context.Context, _ fs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	return n.boot.powered(func() {
		out.Mode = n.content.mode() | 0o700
		out.Size = uint64(len(n.content.current.data))
	})
}

func (n *node) Setattr(ctx context.Context, f fs.FileHandle, in *fuse.SetAttrIn, out *fuse.AttrOut) syscall.Errno {
	if size, resized := in.GetSize(); resized {
		if errno := n.boot.powered(func() { n.content.write(write{offset: int(size)}) }); errno != fs.OK {
			return errno
		}
	}
	return n.Getattr(ctx, f, out)
}

func (n *node) Open(context.Context, uint32) (fs.FileHandle, uint32, syscall.Errno) {
	return nil, 0, fs.OK
}

func (n *node) Read(_ context.Context, _ fs.FileHandle, into []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	errno := n.boot.powered(func() {
		data := n.content.current.data
		into = into[:copy(into, data[min(int(offset), len(data)):])]
	})
	return fuse.ReadResultData(into), errno
}

func (n *node) Write(_ context.Context, _ fs.FileHandle, data []byte, offset int64) (uint32, syscall.Errno) {
	return uint32(len(data)), n.boot.powered(func() { n.content.write(write{int(offset), bytes.Clone(data)}) })
}

// Fsync covers only the changes that were made before it began.
func (n *node) Fsync(context.Context, fs.FileHandle, uint32) syscall.Errno {
	var changes int
	if errno := n.boot.powered(func() { changes = n.content.changes() }); errno != fs.OK {
		return errno
	}
	time.Sleep(rand.N(n.boot.latency + 1))
	return n.boot.powered(func() { n.content.flush(changes) })
}

func (n *node) create(ctx context.Context, name string, isDir bool) (*fs.Inode, syscall.Errno) {
	c := newContent(isDir, state{})
	if errno := n.boot.powered(func() { n.content.relink(relink{add: name, target: c}) }); errno != fs.OK {
		return nil, errno
	}
	return n.NewPersistentInode(ctx, &node{boot: n.boot, content: c}, fs.StableAttr{Mode: c.mode()}), fs.OK
}

func (n *node) Create(
	ctx context.Context, name string, _, _ uint32, _ *fuse.EntryOut,
) (*fs.Inode, fs.FileHandle, uint32, syscall.Errno) {
	inode, errno := n.create(ctx, name, false)
	return inode, nil, 0, errno
}

func (n *node) Mkdir(ctx context.Context, name string, _ uint32, _ *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	return n.create(ctx, name, true)
}

func (n *node) Unlink(_ context.Context, name string) syscall.Errno {
	return n.boot.powered(func() { n.content.relink(relink{remove: name}) })
}

func (n *node) Rmdir(ctx context.Context, name string) syscall.Errno {
	if child := n.GetChild(name); child != nil && len(child.Children()) > 0 {
		return syscall.ENOTEMPTY
	}
	return n.Unlink(ctx, name)
}

// Rename works only within a directory, since POSIX does not say what a cut leaves of any other.
func (n *node) Rename(_ context.Context, from string, parent fs.InodeEmbedder, to string, _ uint32) syscall.Errno {
	if parent.EmbeddedInode() != &n.Inode {
		return syscall.EXDEV
	}
	return n.boot.powered(func() {
		n.content.relink(relink{remove: from, add: to, target: n.content.current.entries[from]})
	})
}
