package launch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"skerry/job"
	"skerry/launch/contract"
)

// Open takes charge of the node's runs and lists those on record. Their events
// are replayed. A run whose supervisor is gone is killed, and then ends by job.ByNodeLoss.
func Open(c Config) (*Client, []contract.RecordedRun, error) {
	r, err := newRunner(c)
	if err != nil {
		return nil, nil, err
	}
	sessions, err := r.takeCharge()
	if err != nil {
		return nil, nil, errors.Join(err, r.abort(sessions))
	}
	held := r.start(sessions)
	r.workers.Go(r.watchSupervisors)
	// Close does not wait for it, since the scratch directories may be on a file system that hangs.
	go r.leftovers.watch(r.open)
	return r, held, nil
}

func newRunner(c Config) (*Client, error) {
	if c.Log == nil {
		c.Log = slog.Default()
	}
	path, err := filepath.Abs(c.Dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	// The directory's own entry has to outlast a loss of power too.
	if err := directory(path).Sync(".."); err != nil {
		return nil, err
	}
	openDir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r := &Client{
		config: c, dir: directory(path), openDir: openDir, leftovers: newLeftovers(directory(path)),
		backlog: newQueue[contract.Event](), events: make(chan contract.Event, 256), owners: map[job.Run]*client{},
	}
	r.open, r.cancel = context.WithCancel(context.Background())
	return r, nil
}

// takeCharge returns a session for each client, and even with an error those that it has made.
func (r *Client) takeCharge() ([]*session, error) {
	if err := adoptFixedNames(r.dir); err != nil {
		return nil, err
	}
	if err := r.findSlots(); err != nil {
		return nil, err
	}
	if err := r.checkRecords(); err != nil {
		return nil, err
	}
	sessions, err := r.connectAll()
	if err != nil {
		return sessions, err
	}
	ours := slices.IndexFunc(sessions, func(s *session) bool { return s.Build == ownBuild() })
	if ours < 0 {
		s, err := r.connectNewSlot()
		if err != nil {
			return sessions, err
		}
		ours = len(sessions)
		sessions = append(sessions, s)
	}
	r.current = r.clients[ours]
	if err := r.id.settle(); err != nil {
		return sessions, err
	}
	return sessions, pointFixedNames(r.dir, r.current.slot)
}

// findSlots always includes the first, whose journal is never removed.
func (r *Client) findSlots() error {
	slots, err := listSlots(r.dir)
	if err != nil {
		return err
	}
	if !slices.Contains(slots, 0) {
		slots = slices.Insert(slots, 0, 0)
	}
	for _, s := range slots {
		r.clients = append(r.clients, newClient(r, s))
	}
	return nil
}

// checkRecords looks at the journals that no supervisor has open. One that lives knows its runs without its file.
func (r *Client) checkRecords() error {
	var unattended []string
	var living []*client
	for _, c := range r.clients {
		lives, err := isLocked(r.dir.path(c.slot.lock()))
		if err != nil {
			return err
		}
		if lives {
			living = append(living, c)
		} else {
			unattended = append(unattended, c.slot.journal())
		}
	}
	var lost bool
	id, err := checkJournals(r.dir, unattended, func() (journals []string, err error) {
		lost = true
		for _, c := range living {
			r.config.Log.Warn("a record of jobs is lost, so those that still run are ended", "dir", r.dir)
			if err := c.shutDownAlone(); err != nil {
				return nil, fmt.Errorf("ending the node's jobs after the loss of a record in %s: %w", r.dir, err)
			}
			journals = append(journals, c.slot.journal())
		}
		return journals, nil
	})
	r.id = id
	if err != nil || !lost {
		return err
	}
	// A slot's files may be lost too. Its next supervisor kills what is in its tree.
	populated, err := populatedSlots(nodeName(r.config.Cluster, r.config.Node))
	if err != nil {
		return err
	}
	for _, s := range populated {
		if r.hasSlot(s) {
			continue
		}
		if _, err := r.addClient(s); err != nil {
			return err
		}
	}
	return nil
}

// connectAll starts a supervisor in each slot that has none, which clears up after the one that died.
func (r *Client) connectAll() (sessions []*session, err error) {
	for _, c := range r.clients {
		s, err := c.connect()
		if err != nil {
			return sessions, err
		}
		sessions = append(sessions, s)
	}
	return sessions, nil
}

func (r *Client) hasSlot(s slot) bool {
	return slices.ContainsFunc(r.clients, func(c *client) bool { return c.slot == s })
}

func (r *Client) connectNewSlot() (*session, error) {
	free := slot(1)
	for r.hasSlot(free) {
		free++
	}
	c, err := r.addClient(free)
	if err != nil {
		return nil, err
	}
	return c.connect()
}

// addClient makes the slot's journal before its lock, since a lock without one means that it was lost.
func (r *Client) addClient(s slot) (*client, error) {
	if err := saveRecord(r.dir, s.journal(), record{}); err != nil {
		return nil, err
	}
	c := newClient(r, s)
	r.clients = append(r.clients, c)
	return c, nil
}

// start puts the clients to work, each with its session, and returns the runs that they have.
func (r *Client) start(sessions []*session) (held []contract.RecordedRun) {
	for i, c := range r.clients {
		c.given = map[job.Run]bool{}
		for _, h := range sessions[i].Held {
			held = append(held, h)
			c.given[h.Run] = true
			if c.isRetired() {
				r.owners[h.Run] = c
			}
		}
		if !c.isRetired() {
			r.gaps = sessions[i].Gaps
		}
	}
	for i, c := range r.clients {
		r.workers.Go(func() { c.converse(sessions[i]) })
	}
	r.workers.Go(r.deliver)
	return held
}

// abort frees a Runner that was never started.
func (r *Client) abort(sessions []*session) error {
	r.cancel()
	err := r.openDir.Close()
	for _, s := range sessions {
		err = errors.Join(err, s.conn.Close())
	}
	return err
}
