package agent

import (
	"skerry/launch/contract"
	"skerry/node/protocol"
	"skerry/node/state"
)

// signalQueue is a run's signals. The leader keeps assigning each one until this node reports it as delivered.
type signalQueue struct {
	assigned []contract.Signal
	// passedOn is the serial of the last signal that was given to the supervisor's client.
	passedOn int
	// settled is what passedOn was at the last Tick. Those signals have had time to leave this daemon.
	settled int
}

// deliverSignals passes on those of a run's signals that this daemon has not. After a restart it passes on some a
// second time, and the supervisor drops those by their serials.
func (c *Core) deliverSignals(r *run) {
	for _, signal := range r.signals.assigned {
		if signal.Serial > r.signals.passedOn {
			r.signals.passedOn = signal.Serial
			c.driver.Signal(r.id, signal)
		}
	}
}

// addDelivery tells the leader which of the run's signals it need no longer keep.
func (r *run) addDelivery(report *protocol.NodeReport) {
	assigned := r.signals.assigned
	if len(assigned) > 0 && assigned[0].Serial <= r.signals.settled {
		report.Deliveries = append(report.Deliveries, state.Delivery{Run: r.id, Serial: r.signals.settled})
	}
}

// deliverDirectSignals passes on, once each, the signals that a leader sends while its log is of format 1.
func (c *Core) deliverDirectSignals(signals []protocol.DirectSignal) {
	for _, direct := range signals {
		if direct.Number <= c.session.lastDirectSignal {
			continue
		}
		c.session.lastDirectSignal = direct.Number
		if r := c.findRun(direct.Run); r != nil && r.started {
			c.driver.Signal(direct.Run, direct.Signal)
		}
	}
}
