package agent

import (
	"skerry/node/protocol"
	"skerry/node/state"
)

// deliverSignals passes on those of a run's signals that this daemon has not. After a restart
// it passes on some a second time, and the supervisor knows them by their serials.
func (l *Core) deliverSignals(r *run) {
	for _, signal := range r.signals {
		if signal.Serial > r.signalled {
			r.signalled = signal.Serial
			l.world.Signal(r.id, signal)
		}
	}
}

// addDelivery tells the leader which signals it need no longer keep. That waits for the repeat of a run's
// facts, by when the signals have left this daemon for the supervisor.
func (r *run) addDelivery(report *protocol.NodeReport) {
	if len(r.signals) > 0 && r.signals[0].Serial <= r.signalsSettled {
		report.Deliveries = append(report.Deliveries, state.Delivery{Run: r.id, Serial: r.signalsSettled})
	}
}
