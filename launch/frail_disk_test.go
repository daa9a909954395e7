package launch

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

// frailDisk is a disk in memory that loses power after some number of operations.
// Whatever had not been synced by then is kept, forgotten or torn, each piece by chance.
type frailDisk struct {
	mu       sync.Mutex
	left     int // Operations until the power goes.
	names    map[string]*frailFile
	synced   map[string]*frailFile
	unsynced []func(map[string]*frailFile) // Changes to the directory.
}

type frailFile struct {
	disk         *frailDisk
	data, synced []byte
	unsynced     []frailWrite
}

// frailWrite with no data empties the file.
type frailWrite struct {
	at   int
	data []byte
}

func newFrailDisk() *frailDisk {
	return &frailDisk{names: map[string]*frailFile{}, synced: map[string]*frailFile{}}
}

func (d *frailDisk) do(operation func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.left == 0 {
		return errNoPower
	}
	d.left--
	return operation()
}

func (d *frailDisk) withFile(name string, operation func(*frailFile)) error {
	return d.do(func() error {
		f := d.names[name]
		if f == nil {
			return os.ErrNotExist
		}
		operation(f)
		return nil
	})
}

func (d *frailDisk) change(directory func(map[string]*frailFile)) {
	directory(d.names)
	d.unsynced = append(d.unsynced, directory)
}

func (d *frailDisk) Read(name string) (data []byte, err error) {
	err = d.withFile(name, func(f *frailFile) { data = bytes.Clone(f.data) })
	return data, err
}

func (d *frailDisk) Create(name string) (diskFile, error) {
	var f *frailFile
	err := d.do(func() error {
		f = d.names[name]
		if f == nil {
			f = &frailFile{disk: d}
			d.change(func(names map[string]*frailFile) { names[name] = f })
		}
		f.data = nil
		f.unsynced = append(f.unsynced, frailWrite{})
		return nil
	})
	return f, err
}

func (d *frailDisk) Rename(from, to string) error {
	return d.withFile(from, func(f *frailFile) {
		d.change(func(names map[string]*frailFile) {
			delete(names, from)
			names[to] = f
		})
	})
}

func (d *frailDisk) Link(from, to string) error {
	return d.withFile(from, func(f *frailFile) { d.change(func(names map[string]*frailFile) { names[to] = f }) })
}

func (d *frailDisk) Remove(name string) error {
	return d.withFile(name, func(*frailFile) { d.change(func(names map[string]*frailFile) { delete(names, name) }) })
}

func (d *frailDisk) Sync(name string) error {
	if name != "." {
		return d.withFile(name, (*frailFile).settle)
	}
	return d.do(func() error {
		d.synced = maps.Clone(d.names)
		d.unsynced = nil
		return nil
	})
}

func (f *frailFile) WriteAt(data []byte, at int64) (int, error) {
	return len(data), f.disk.do(func() error {
		f.data = overwrite(f.data, int(at), data)
		f.unsynced = append(f.unsynced, frailWrite{int(at), bytes.Clone(data)})
		return nil
	})
}

func (f *frailFile) SyncData() error {
	return f.disk.do(func() error {
		f.settle()
		return nil
	})
}

func (f *frailFile) Close() error { return nil }

func (f *frailFile) settle() {
	f.synced = bytes.Clone(f.data)
	f.unsynced = nil
}

func overwrite(file []byte, at int, data []byte) []byte {
	file = append(file, make([]byte, max(0, at+len(data)-len(file)))...)
	copy(file[at:], data)
	return file
}

// run allows so many more operations. Without a reboot before it, the outage was only the death of a process.
func (d *frailDisk) run(operations int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.left = operations
}

func (d *frailDisk) isOff() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.left == 0
}

// reboot settles the fate of all that was not synced.
func (d *frailDisk) reboot(random *rand.Rand) {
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
		f.settle()
	}
}

func (w frailWrite) tear(file []byte, random *rand.Rand) []byte {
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
