package journal

import (
	"errors"
	"io/fs"

	"skerry/job"
	"skerry/launch/protocol"
)

// Store is the journals of one node, and their id. Its methods take the name of a journal that no supervisor has open.
type Store struct {
	disk disk
}

// NewStore returns the store in a directory that exists.
func NewStore(dir protocol.Dir) Store { return Store{osDisk{dir}} }

// Reset makes a journal that has no runs, or empties one.
func (s Store) Reset(name string) error { return s.save(name, state{}) }

// Repair rewrites a journal if it is damaged or missing, and reports whether it was. The caller must know every run
// that the journal should have. Those that it lacks are put on record as ended by cause, so the id can stay.
func (s Store) Repair(name string, expected []job.Run, cause *job.Cause) (damaged bool, err error) {
	runs, intact, err := s.read(name)
	if err != nil || intact {
		return false, err
	}
	for _, run := range expected {
		if runs[run] == nil {
			runs.addLost(run, cause)
		}
	}
	return true, s.save(name, runs)
}

// read returns as much as a journal still has, and reports whether that is all. A missing file is not intact.
func (s Store) read(name string) (runs state, intact bool, err error) {
	data, err := s.disk.Read(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, false, err
	}
	records, intact := decodeFile(data)
	runs = state{}
	for i := range records {
		if err := protocol.CheckFormat("the file "+name, records[i].Format); err != nil {
			return nil, false, err
		}
		runs.add(&records[i])
	}
	return runs, intact, nil
}

func (s Store) save(name string, runs state) error {
	f, err := createFile(s.disk, name, runs.records(), minRoom)
	if err != nil {
		return errors.Join(errors.New("the node cannot write its record of jobs"), err)
	}
	return f.Close()
}
