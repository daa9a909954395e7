package shmwatch

// This file lists what is in the directory, within a bound on its work. Any user can change the tree meanwhile, so it
// follows no link and enters no other file system.

import (
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
)

const (
	// maxScanned bounds the entries that one scan looks at. The rest still count, but have no name or owner.
	maxScanned = 20_000
	maxDepth   = 32
	// blockSize is the unit of a file's count of blocks. A sparse file holds only those.
	blockSize = 512
)

// file is a regular file that holds memory.
type file struct {
	// top is the entry of the directory itself that the file is, or is beneath.
	top string
	// publicPath is its whole relative path if everyone may list the directories on its way, and otherwise empty.
	publicPath string
	uid        uint32
	bytes      job.Bytes
	changed    time.Time
}

// usedBytes is what the whole file system holds. It is zero unless that is in memory.
func usedBytes(dir string) job.Bytes {
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) != nil || fs.Type != unix.TMPFS_MAGIC {
		return 0
	}
	return job.Bytes(fs.Blocks-fs.Bfree) * job.Bytes(fs.Bsize)
}

// scanner is one scan.
type scanner struct {
	root  unix.Statx_t
	files []file
	// linked has the inodes of the files with several names that have been counted.
	linked map[uint64]bool
}

// directory is where a scanner is.
type directory struct {
	top      string
	path     string
	isPublic bool
	depth    int
}

// scan lists the files beneath a directory. What it cannot read, it leaves out.
func scan(dir string, budget int) []file {
	root, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer root.Close()
	s := &scanner{linked: map[uint64]bool{}}
	if unix.Statx(int(root.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_BASIC_STATS, &s.root) != nil {
		return nil
	}
	s.read(root, directory{isPublic: everyoneMayList(&s.root)}, budget)
	return s.files
}

func everyoneMayList(dir *unix.Statx_t) bool {
	const groupAndOthers = 0o055
	return dir.Mode&groupAndOthers == groupAndOthers
}

// read returns how many entries it has looked at. Subdirectories get equal parts of what is left of the budget, so
// that one with a million files does not hide the others.
func (s *scanner) read(open *os.File, at directory, budget int) (spent int) {
	names, _ := open.Readdirnames(budget) // Those that were read before an error will do.
	spent = len(names)
	var subdirectories []directory
	for _, name := range names {
		if below, isDirectory := s.visit(open, at, name); isDirectory && at.depth < maxDepth {
			subdirectories = append(subdirectories, below)
		}
	}
	for i, below := range subdirectories {
		part := (budget - spent) / (len(subdirectories) - i)
		if part == 0 {
			continue
		}
		const flags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
		fd, err := unix.Openat(int(open.Fd()), path.Base(below.path), flags, 0)
		if err != nil {
			continue
		}
		subdirectory := os.NewFile(uintptr(fd), below.path)
		spent += s.read(subdirectory, below, part)
		_ = subdirectory.Close() // Nothing was written.
	}
	return spent
}

// visit adds an entry if it is a file, and describes it if it is a directory.
func (s *scanner) visit(open *os.File, at directory, name string) (below directory, isDirectory bool) {
	// A mount point may be of a server that hangs, so nothing is asked of that.
	const flags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_NO_AUTOMOUNT | unix.AT_STATX_DONT_SYNC
	var stat unix.Statx_t
	err := unix.Statx(int(open.Fd()), name, flags, unix.STATX_BASIC_STATS, &stat)
	if err != nil || stat.Dev_major != s.root.Dev_major || stat.Dev_minor != s.root.Dev_minor {
		return directory{}, false
	}
	below = directory{top: at.top, path: path.Join(at.path, name), depth: at.depth + 1}
	if at.depth == 0 && at.isPublic {
		below.top = name
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		below.isPublic = at.isPublic && everyoneMayList(&stat)
		return below, true
	}
	if stat.Blocks == 0 || s.linked[stat.Ino] {
		return directory{}, false
	}
	if stat.Nlink > 1 {
		s.linked[stat.Ino] = true
	}
	found := file{
		top:     below.top,
		uid:     stat.Uid,
		bytes:   job.Bytes(stat.Blocks) * blockSize,
		changed: time.Unix(stat.Ctime.Sec, int64(stat.Ctime.Nsec)),
	}
	if at.isPublic && len(below.path) <= unix.NAME_MAX {
		found.publicPath = below.path
	}
	s.files = append(s.files, found)
	return directory{}, false
}
