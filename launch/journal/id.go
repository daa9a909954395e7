package journal

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"slices"
	"sync"

	"skerry/launch/protocol"
)

// The id is one file with two names. The first release knows only shownIDName.
const (
	shownIDName = "id"
	keptIDName  = "id.kept"
)

// ID is the random id of a node's journals. A new one tells the cluster that records have been lost.
//
// The first release reads only the journal of slot 0, so the id is hidden from it while another slot may have runs.
// Should the node go back to that release with no supervisor left to relay for those runs, it then reports that its
// records are lost, and does not start the runs again.
type ID struct {
	disk  disk
	value string

	mu         sync.Mutex             // It guards slotsInUse, and is held while the files change.
	slotsInUse map[protocol.Slot]bool // These slots, other than 0, may have runs.
}

// String is empty if the node has no id yet.
func (id *ID) String() string { return id.value }

// Verify returns the id of the journals. If the id or any of the named journals is damaged or missing, it calls
// endRuns, repairs the journals, and makes a new id. endRuns must stop every supervisor, and return the names of the
// journals that they had open.
func (s Store) Verify(names []string, endRuns func() (more []string, err error)) (*ID, error) {
	id, err := s.ReadID()
	if err != nil {
		return nil, err
	}
	damaged, err := s.findDamaged(names)
	if err != nil {
		return nil, err
	}
	if id.value != "" && len(damaged) == 0 {
		return id, nil
	}
	more, err := endRuns()
	if err != nil {
		return nil, err
	}
	damaged, err = s.findDamaged(slices.Concat(names, more))
	if err != nil {
		return nil, err
	}
	// The old id has to go before the repair hides the loss.
	if err := id.remove(); err != nil {
		return nil, err
	}
	for name, runs := range damaged {
		if err := s.save(name, runs); err != nil {
			return nil, err
		}
	}
	id.value = rand.Text()
	return id, writeFile(s.disk, keptIDName, []byte(id.value))
}

// findDamaged returns, by name, what can be saved of each journal that is not intact.
func (s Store) findDamaged(names []string) (map[string]state, error) {
	damaged := map[string]state{}
	for _, name := range names {
		runs, intact, err := s.read(name)
		if err != nil {
			return nil, err
		}
		if !intact {
			damaged[name] = runs
		}
	}
	return damaged, nil
}

// ReadID returns the id without a look at the journals.
func (s Store) ReadID() (*ID, error) {
	shown, isShown, err := readIfPresent(s.disk, shownIDName)
	if err != nil {
		return nil, err
	}
	kept, _, err := readIfPresent(s.disk, keptIDName)
	if err != nil {
		return nil, err
	}
	id := &ID{disk: s.disk, value: kept, slotsInUse: map[protocol.Slot]bool{}}
	if !isShown || shown == kept {
		return id, nil
	}
	// The first release made the one that is shown, and that is what the cluster last heard.
	id.value = shown
	if err := removeIfPresent(s.disk, keptIDName); err != nil {
		return nil, err
	}
	if err := s.disk.Link(shownIDName, keptIDName); err != nil {
		return nil, err
	}
	return id, s.disk.SyncDir()
}

// SetInUse notes whether a slot may have runs, and hides or shows the id to match.
func (id *ID) SetInUse(slot protocol.Slot, inUse bool) error {
	if slot == 0 {
		return nil
	}
	id.mu.Lock()
	if inUse {
		id.slotsInUse[slot] = true
	} else {
		delete(id.slotsInUse, slot)
	}
	id.mu.Unlock()
	return id.ShowOrHide()
}

// ShowOrHide hides the id from the first release if any slot but 0 is in use, and shows it otherwise.
func (id *ID) ShowOrHide() error {
	id.mu.Lock()
	defer id.mu.Unlock()
	if len(id.slotsInUse) == 0 {
		return id.Show()
	}
	if err := removeIfPresent(id.disk, shownIDName); err != nil {
		return err
	}
	return id.disk.SyncDir()
}

// Show lets the first release find the id, whichever slots are in use.
func (id *ID) Show() error {
	_, isShown, err := readIfPresent(id.disk, shownIDName)
	if err != nil || isShown {
		return err
	}
	if err := id.disk.Link(keptIDName, shownIDName); err != nil {
		return err
	}
	return id.disk.SyncDir()
}

func (id *ID) remove() error {
	for _, name := range []string{shownIDName, keptIDName} {
		if err := removeIfPresent(id.disk, name); err != nil {
			return err
		}
	}
	return id.disk.SyncDir()
}

func readIfPresent(d disk, name string) (text string, present bool, err error) {
	data, err := d.Read(name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", false, nil
	}
	return string(data), true, err
}

func removeIfPresent(d disk, name string) error {
	if err := d.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
