package launch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"skerry/internal/wake"
	"skerry/launch/protocol"
)

// Close lets go of the node's jobs, which run on. If none is running, it returns when the supervisor and its cgroups
// are gone.
func (c *Client) Close() error { return c.closeAfter(protocol.AskBusy) }

// Shutdown kills every run, and returns when nothing of them or the supervisor remains.
// On record they end by job.ByNodeLoss.
func (c *Client) Shutdown() error { return c.closeAfter(protocol.AskShutdown) }

// closeAfter puts a last question to every supervisor, whose answer shows that all earlier commands have arrived.
// It then stops the client, and waits for the supervisors that are going to exit. Only the first call does anything.
func (c *Client) closeAfter(question protocol.Verb) error {
	var errs []error
	c.closeOnce.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), protocol.Timeout)
		defer cancel()
		errs = make([]error, len(c.slots))
		exiting := make([]bool, len(c.slots))
		var asking sync.WaitGroup
		for i, s := range c.slots {
			asking.Go(func() { exiting[i], errs[i] = s.askLast(ctx, question) })
		}
		asking.Wait()
		c.cancel()
		c.workers.Wait()
		for i, s := range slices.Backward(c.slots) {
			if exiting[i] {
				errs[i] = s.awaitExit(ctx)
			}
		}
		errs = append(errs, c.openDir.Close())
	})
	return errors.Join(errs...)
}

// askLast asks AskBusy, AskShutdown or AskHealth, and reports whether the supervisor is going to exit.
// AskHealth is for a caller that does not want to wait for that.
func (s *slotClient) askLast(ctx context.Context, question protocol.Verb) (exiting bool, err error) {
	if s.health.isStuck() && question != protocol.AskShutdown {
		return false, nil // The next daemon repeats whatever the supervisor has not read.
	}
	answer, err := s.ask(ctx, protocol.Command{Verb: question})
	switch {
	case errors.Is(err, errClosed), question == protocol.AskHealth:
		return false, nil
	case question == protocol.AskShutdown: // It may exit before it answers, so an error means nothing.
		return true, nil
	case err != nil:
		return false, err
	}
	return !answer.Busy, nil
}

// awaitExit returns when the supervisor has exited, and removes the files of a slot that will not be used again.
// It must not be called while the slot's loop runs.
func (s *slotClient) awaitExit(ctx context.Context) error {
	for {
		alive, err := s.hasSupervisor()
		if err != nil {
			return err
		}
		if !alive {
			return s.removeIfObsolete()
		}
		if !wake.After(ctx, lockPollInterval) {
			return fmt.Errorf("the supervisor is still at work; see %s", s.logPath())
		}
	}
}
