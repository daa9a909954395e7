package leader

import (
	"time"

	"skerry/node/api"
)

// count replies with what the metrics need beyond an overview.
func (c *Core) count(_ time.Time, call *activeCall, _ *api.None) {
	counts := api.Counts{Totals: c.state.Totals()}
	for _, queue := range c.state.Outbox().Queues() {
		counts.WaitingNotices += len(queue.Waiting)
	}
	call.reply(counts)
}
