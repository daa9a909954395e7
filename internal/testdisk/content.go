package testdisk

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// sectorSize is what a disk writes whole or not at all.
const sectorSize = 512

// write is one change to a file. With no data, it sets the file's size to offset.
type write struct {
	offset int
	data   []byte
}

// relink is one change to a directory. It removes a name, adds one, or does both at once.
type relink struct {
	remove, add string
	target      *content
}

// state is a file's bytes or a directory's entries.
type state struct {
	data    []byte
	entries map[string]*content
}

// content is a file or a directory, as programs see it and as the disk has it.
type content struct {
	isDir   bool
	current state
	synced  state
	writes  []write  // Since synced.
	relinks []relink // Since synced.
	flushed int      // How many changes have gone into synced.
}

func newContent(isDir bool, s state) *content {
	if s.entries == nil {
		s.entries = map[string]*content{}
	}
	return &content{isDir: isDir, current: s, synced: state{slices.Clone(s.data), maps.Clone(s.entries)}}
}

func (s *state) resize(size int) {
	kept := min(size, len(s.data))
	s.data = append(s.data[:kept], make([]byte, size-kept)...)
}

func (s *state) write(w write) {
	if end := w.offset + len(w.data); w.data == nil || end > len(s.data) {
		s.resize(end)
	}
	copy(s.data[w.offset:], w.data)
}

func (s *state) relink(r relink) {
	delete(s.entries, r.remove)
	if r.target != nil {
		s.entries[r.add] = r.target
	}
}

func (c *content) write(w write) {
	c.current.write(w)
	c.writes = append(c.writes, w)
}

func (c *content) relink(r relink) {
	c.current.relink(r)
	c.relinks = append(c.relinks, r)
}

// changes counts all that were ever made.
func (c *content) changes() int { return c.flushed + len(c.writes) + len(c.relinks) }

// flush makes the first so many changes safe.
func (c *content) flush(changes int) {
	for ; c.flushed < changes; c.flushed++ {
		if c.isDir {
			c.synced.relink(c.relinks[0])
			c.relinks = c.relinks[1:]
		} else {
			c.synced.write(c.writes[0])
			c.writes = c.writes[1:]
		}
	}
}

// survivor is what a cut leaves. It uses c up.
func (c *content) survivor(random *rand.Rand) *content {
	if !c.isDir {
		c.tear(random)
		return newContent(false, c.synced)
	}
	c.flush(c.flushed + random.IntN(len(c.relinks)+1))
	entries := map[string]*content{}
	for _, name := range slices.Sorted(maps.Keys(c.synced.entries)) {
		entries[name] = c.synced.entries[name].survivor(random)
	}
	return newContent(true, state{entries: entries})
}

// tear lets some of a file's unsynced writes reach the disk, or in half of all cases none.
func (c *content) tear(random *rand.Rand) {
	if random.IntN(2) == 0 {
		return
	}
	// A file system journals a file's size, so that is the size after some number of the writes.
	journaled := random.IntN(len(c.writes) + 1)
	size := len(c.synced.data)
	reached := map[int]int{} // By sector, how many of the writes it had seen when it last went to the disk.
	for i, w := range c.writes {
		if w.data == nil {
			if i >= journaled {
				break
			}
			c.synced.write(w)
			size = w.offset
			continue
		}
		end := w.offset + len(w.data)
		if i < journaled {
			size = max(size, end)
		}
		for at := w.offset; at < end; {
			sector := at / sectorSize
			next := min((sector+1)*sectorSize, end)
			if _, chosen := reached[sector]; !chosen {
				reached[sector] = random.IntN(2*len(c.writes) + 1)
			}
			if i < reached[sector] {
				c.synced.write(write{at, w.data[at-w.offset : next-w.offset]})
			}
			at = next
		}
	}
	c.synced.resize(size)
}
