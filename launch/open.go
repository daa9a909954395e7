package launch

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"skerry/internal/durable"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/launch/journal"
	"skerry/launch/protocol"
	"skerry/launch/scratch"
)

// eventBuffer lets the daemon take a burst of events in one go.
const eventBuffer = 256

// Open takes charge of the node's runs and lists those on record. Their events are sent again.
// A run whose supervisor is gone is killed, and then ends by job.ByNodeLoss.
func Open(config Config) (*Client, []contract.RecordedRun, error) {
	c, err := newClient(config)
	if err != nil {
		return nil, nil, err
	}
	if err := c.takeCharge(); err != nil {
		return nil, nil, errors.Join(err, c.abort())
	}
	runs := c.start()
	c.workers.Go(c.checkHealth)
	// Close does not wait for this one, since the scratch directories may be on a file system that hangs.
	go c.leftovers.Watch(c.ctx)
	return c, runs, nil
}

// newClient makes the directory, and a client without slots. The caller must call either start or abort.
func newClient(config Config) (*Client, error) {
	if config.Log == nil {
		config.Log = slog.Default()
	}
	path, err := filepath.Abs(config.Dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	// The directory's own name has to outlast a loss of power too.
	if err := durable.SyncDir(filepath.Dir(path)); err != nil {
		return nil, err
	}
	openDir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	dir := protocol.Dir(path)
	ctx, cancel := context.WithCancel(context.Background())
	return &Client{
		config:      config,
		dir:         dir,
		openDir:     openDir,
		journals:    journal.NewStore(dir),
		leftovers:   scratch.NewLeftovers(dir),
		backlog:     protocol.NewQueue[contract.Event](),
		events:      make(chan contract.Event, eventBuffer),
		ctx:         ctx,
		cancel:      cancel,
		retiredRuns: map[job.Run]*slotClient{},
	}, nil
}

// takeCharge connects to a supervisor in every slot, and chooses the one that gets new runs.
func (c *Client) takeCharge() error {
	if err := adoptFixedNames(c.dir); err != nil {
		return err
	}
	if err := c.findSlots(); err != nil {
		return err
	}
	if err := c.verifyJournals(); err != nil {
		return err
	}
	if err := c.connectAll(); err != nil {
		return err
	}
	current, err := c.slotOfOwnBuild()
	if err != nil {
		return err
	}
	c.current = current
	if err := c.journalID.ShowOrHide(); err != nil {
		return err
	}
	return pointFixedNames(c.dir, current.slot)
}

// findSlots adds the slots that have files, and slot 0 in any case, since its journal is never removed.
func (c *Client) findSlots() error {
	slots, err := c.dir.Slots()
	if err != nil {
		return err
	}
	if !slices.Contains(slots, 0) {
		slots = slices.Insert(slots, 0, 0)
	}
	for _, slot := range slots {
		c.slots = append(c.slots, newSlotClient(c, slot))
	}
	return nil
}

// connectAll starts a supervisor in each slot that has none. That one cleans up after the one that died.
func (c *Client) connectAll() error {
	for _, s := range c.slots {
		if err := s.connect(); err != nil {
			return err
		}
	}
	return nil
}

// slotOfOwnBuild finds a supervisor of this very binary, or starts one in the lowest free slot.
func (c *Client) slotOfOwnBuild() (*slotClient, error) {
	for _, s := range c.slots {
		if s.conn.welcome.Build == protocol.OwnBuild() {
			return s, nil
		}
	}
	free := protocol.Slot(1)
	for c.findSlot(free) != nil {
		free++
	}
	s, err := c.addSlot(free)
	if err != nil {
		return nil, err
	}
	return s, s.connect()
}

// findSlot returns nil if the client does not have that slot.
func (c *Client) findSlot(slot protocol.Slot) *slotClient {
	for _, s := range c.slots {
		if s.slot == slot {
			return s
		}
	}
	return nil
}

// addSlot makes the slot's journal before its lock exists, since a lock without a journal means that one was lost.
func (c *Client) addSlot(slot protocol.Slot) (*slotClient, error) {
	if err := c.journals.Reset(slot.JournalName()); err != nil {
		return nil, err
	}
	s := newSlotClient(c, slot)
	c.slots = append(c.slots, s)
	return s, nil
}

// start hands each connected slot over to a goroutine of its own, and returns the runs that the supervisors have.
func (c *Client) start() []contract.RecordedRun {
	var runs []contract.RecordedRun
	for _, s := range c.slots {
		for _, recorded := range s.conn.welcome.Runs {
			runs = append(runs, recorded)
			s.runs[recorded.Run] = true
			if s != c.current {
				c.retiredRuns[recorded.Run] = s
			}
		}
	}
	c.unenforced = c.current.conn.welcome.Unenforced
	for _, s := range c.slots {
		c.workers.Go(s.loop)
	}
	c.workers.Go(c.deliverEvents)
	return runs
}

// abort frees a client that was never started.
func (c *Client) abort() error {
	c.cancel()
	errs := []error{c.openDir.Close()}
	for _, s := range c.slots {
		if s.conn != nil {
			errs = append(errs, s.conn.Close())
		}
	}
	return errors.Join(errs...)
}
