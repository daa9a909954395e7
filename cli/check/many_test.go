package check

import (
	"context"
	"strings"
	"testing"
)

func TestNamesThatWereNotTriedAreCountedAndNotBlamed(t *testing.T) {
	var output strings.Builder
	c := &checker{output: &output}
	ctx, endTime := context.WithCancel(t.Context())
	errs := c.tryEach(ctx, "names", make([]string, 1000), func(context.Context, string) error {
		endTime()
		return nil
	})
	if len(errs) > maxAtOnce+1 || !strings.Contains(output.String(), "of 1000 were checked") {
		t.Errorf("%d were tried, and it said: %s", len(errs), output.String())
	}
}
