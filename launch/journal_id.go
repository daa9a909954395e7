package launch

import (
	"crypto/rand"
	"errors"
	"slices"
	"sync"
)

const (
	idName = "id"
	// keptIDName is a second name for the same file, which the first release does not know.
	keptIDName = "id.kept"
)

// JournalID names the node's record of runs. A new name tells the cluster that the old record is lost, with what ran.
// It changes only in Open, and only when no run that it covered has a process left.
func (r *Client) JournalID() (string, error) { return r.id.value, nil }

// journalID is the name on disk. The first release reads only the journal of slot 0. While another
// slot may have runs, the name is hidden from it. Should the node go back to that release with
// no supervisor left to speak for those runs, it then reports a lost record and does not start them again.
type journalID struct {
	disk  disk
	value string

	mu    sync.Mutex
	users map[slot]bool // The slots beyond the first that may have runs.
}

// checkJournals returns the name of the journals, which is a new one if any of these is damaged or missing.
// It first calls endRuns then, which returns more journals that have become free to check.
func checkJournals(d disk, journals []string, endRuns func() ([]string, error)) (*journalID, error) {
	id, err := readJournalID(d)
	if err != nil {
		return nil, err
	}
	damaged, err := findDamaged(d, journals)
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
	damaged, err = findDamaged(d, slices.Concat(journals, more))
	if err != nil {
		return nil, err
	}
	// The old name goes before the repair hides the loss.
	if err := errors.Join(unlessMissing(d.Remove(idName)), unlessMissing(d.Remove(keptIDName))); err != nil {
		return nil, err
	}
	if err := d.Sync("."); err != nil {
		return nil, err
	}
	for name, rec := range damaged {
		if err := saveRecord(d, name, rec); err != nil {
			return nil, err
		}
	}
	id.value = rand.Text()
	return id, writeDurably(d, keptIDName, []byte(id.value))
}

// findDamaged returns what can be saved of each journal that is not intact.
func findDamaged(d disk, journals []string) (map[string]record, error) {
	damaged := map[string]record{}
	for _, name := range journals {
		rec, intact, err := readJournal(d, name)
		if err != nil {
			return nil, err
		}
		if !intact {
			damaged[name] = rec
		}
	}
	return damaged, nil
}

// readJournalID gives an empty value if there is none.
func readJournalID(d disk) (*journalID, error) {
	shown, errShown := d.Read(idName)
	kept, errKept := d.Read(keptIDName)
	if err := errors.Join(unlessMissing(errShown), unlessMissing(errKept)); err != nil {
		return nil, err
	}
	id := &journalID{disk: d, value: string(kept), users: map[slot]bool{}}
	if errShown != nil || string(shown) == id.value {
		return id, nil
	}
	// The first release made this one, and it is what the cluster last heard.
	id.value = string(shown)
	if err := unlessMissing(d.Remove(keptIDName)); err != nil {
		return nil, err
	}
	if err := d.Link(idName, keptIDName); err != nil {
		return nil, err
	}
	return id, d.Sync(".")
}

// setUse notes whether a slot may have runs.
func (id *journalID) setUse(s slot, used bool) error {
	if s == 0 {
		return nil
	}
	id.mu.Lock()
	if used {
		id.users[s] = true
	} else {
		delete(id.users, s)
	}
	id.mu.Unlock()
	return id.settle()
}

// settle hides or shows the name, as the slots in use require.
func (id *journalID) settle() error {
	id.mu.Lock()
	defer id.mu.Unlock()
	if len(id.users) == 0 {
		return id.show()
	}
	if err := unlessMissing(id.disk.Remove(idName)); err != nil {
		return err
	}
	return id.disk.Sync(".")
}

func (id *journalID) show() error {
	if _, err := id.disk.Read(idName); err == nil || unlessMissing(err) != nil {
		return err
	}
	if err := id.disk.Link(keptIDName, idName); err != nil {
		return err
	}
	return id.disk.Sync(".")
}
