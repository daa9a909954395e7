package check

// This file runs one look-up or connection for each name in a list, which may be very long.

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// maxAtOnce bounds the look-ups or connections that are under way at a time.
	maxAtOnce = 32
	// listTimeout bounds the time spent on one list. Without it, a silent server would cost answerTimeout for every
	// few names.
	listTimeout = 30 * time.Second
)

// tryEach calls try for many names at a time, and returns the errors in the order of the names.
// Each call has its own timeout, so that no name is blamed for another's delay. If listTimeout passes, tryEach warns
// under the subject, and returns errors only for the names that it has tried.
func (c *checker) tryEach(
	ctx context.Context, subject string, names []string, try func(context.Context, string) error,
) []error {
	listCtx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	errs := make([]error, len(names))
	var trying errgroup.Group
	trying.SetLimit(maxAtOnce)
	tried := 0
	for i, name := range names {
		if listCtx.Err() != nil {
			break
		}
		tried++
		trying.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, answerTimeout)
			defer cancel()
			errs[i] = try(ctx, name)
			return nil
		})
	}
	_ = trying.Wait() // The errors are in errs.
	if tried < len(names) {
		what := fmt.Sprintf("only %d of %d were checked within the limit of %s", tried, len(names), listTimeout)
		c.warn(subject, what, "mend whatever is slow to answer, and check again")
	}
	return errs[:tried]
}
