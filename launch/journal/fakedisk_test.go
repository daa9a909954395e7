package journal

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
)

var errNoPower = errors.New("the disk has no power")

// fakeDisk is a disk in memory that loses power after some number of operations.
// Whatever had not been synced by then is kept, forgotten or torn, each piece by chance.
//
// It is harsher than package testdisk: it can stop between any two operations, keeps changes to the directory in any
// order, and garbles an unsynced write within a sector, which is what the second extent of a file is for.
type fakeDisk struct {
	mu       sync.Mutex
	left     int // Operations until the power goes.
	names    map[string]*fakeFile
	synced   map[string]*fakeFile
	unsynced []func(map[string]*fakeFile) // Changes to the directory.
}

type fakeFile struct {
	disk         *fakeDisk
	data, synced []byte
	unsynced     []fakeWrite
}

// fakeWrite with no data empties the file.
type fakeWrite struct {
	at   int
	data []byte
}

func newFakeDisk() *fakeDisk {
	return &fakeDisk{names: map[string]*fakeFile{}, synced: map[string]*fakeFile{}}
}

func (d *fakeDisk) do(operation func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.left == 0 {
		return errNoPower
	}
	d.left--
	return operation()
}

func (d *fakeDisk) withFile(name string, operation func(*fakeFile)) error {
	return d.do(func() error {
		f := d.names[name]
		if f == nil {
			return os.ErrNotExist
		}
		operation(f)
		return nil
	})
}

func (d *fakeDisk) change(directory func(map[string]*fakeFile)) {
	directory(d.names)
	d.unsynced = append(d.unsynced, directory)
}

func (d *fakeDisk) Read(name string) (data []byte, err error) {
	err = d.withFile(name, func(f *fakeFile) { data = bytes.Clone(f.data) })
	return data, err
}

func (d *fakeDisk) Create(name string) (diskFile, error) {
	var f *fakeFile
	err := d.do(func() error {
		f = d.names[name]
		if f == nil {
			f = &fakeFile{disk: d}
			d.change(func(names map[string]*fakeFile) { names[name] = f })
		}
		f.data = nil
		f.unsynced = append(f.unsynced, fakeWrite{})
		return nil
	})
	return f, err
}

func (d *fakeDisk) Rename(from, to string) error {
	return d.withFile(from, func(f *fakeFile) {
		d.change(func(names map[string]*fakeFile) {
			delete(names, from)
			names[to] = f
		})
	})
}

func (d *fakeDisk) Link(from, to string) error {
	return d.withFile(from, func(f *fakeFile) { d.change(func(names map[string]*fakeFile) { names[to] = f }) })
}

func (d *fakeDisk) Remove(name string) error {
	return d.withFile(name, func(*fakeFile) { d.change(func(names map[string]*fakeFile) { delete(names, name) }) })
}

func (d *fakeDisk) SyncFile(name string) error { return d.withFile(name, (*fakeFile).sync) }

func (d *fakeDisk) SyncDir() error {
	return d.do(func() error {
		d.synced = maps.Clone(d.names)
		d.unsynced = nil
		return nil
	})
}

func (f *fakeFile) WriteAt(data []byte, at int64) (int, error) {
	return len(data), f.disk.do(func() error {
		f.data = overwrite(f.data, int(at), data)
		f.unsynced = append(f.unsynced, fakeWrite{int(at), bytes.Clone(data)})
		return nil
	})
}

func (f *fakeFile) SyncData() error {
	return f.disk.do(func() error {
		f.sync()
		return nil
	})
}

func (f *fakeFile) Close() error { return nil }

func (f *fakeFile) sync() {
	f.synced = bytes.Clone(f.data)
	f.unsynced = nil
}

func overwrite(file []byte, at int, data []byte) []byte {
	file = append(file, make([]byte, max(0, at+len(data)-len(file)))...)
	copy(file[at:], data)
	return file
}

// run allows so many more operations. Without a reboot before it, the outage was only the death of a process.
func (d *fakeDisk) run(operations int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.left = operations
}

func (d *fakeDisk) isOff() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.left == 0
}

// reboot settles the fate of all that was not synced.
func (d *fakeDisk) reboot(random *rand.Rand) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, change := range d.unsynced {
		if random.IntN(2) == 0 {
			change(d.synced)
		}
	}
	d.names = maps.Clone(d.synced)
	d.unsynced = nil
	for _, name := range slices.Sorted(maps.Keys(d.names)) {
		f := d.names[name]
		f.data = f.synced
		for _, w := range f.unsynced {
			f.data = w.tear(f.data, random)
		}
		f.sync()
	}
}

func (w fakeWrite) tear(file []byte, random *rand.Rand) []byte {
	if w.data == nil && random.IntN(2) == 0 {
		return nil
	}
	for done := 0; done < len(w.data); {
		piece := w.data[done:min(len(w.data), done+1+random.IntN(1<<random.IntN(13)))]
		switch random.IntN(8) {
		case 0:
			garbage := make([]byte, len(piece))
			for i := range garbage {
				garbage[i] = byte(random.Uint32())
			}
			file = overwrite(file, w.at+done, garbage)
		case 1, 2:
		default:
			file = overwrite(file, w.at+done, piece)
		}
		done += len(piece)
	}
	return file
}
