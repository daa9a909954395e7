package peer

import (
	"context"
	"crypto/rand"
	"os"

	"skerry/node/api"
	"skerry/node/state"
)

// offerShortcut lets the caller's srun connect straight to the supervisor, which spares a step's output the copies
// in two daemons. When srun presents the offer's ticket on this node's port, the daemon hands that socket to the
// supervisor. The two then speak TLS under a secret that was made for this connection alone.
func (s *Service) offerShortcut(ctx context.Context, step api.StepOf, by state.Caller) (api.Offer, error) {
	if err := s.Agent.Admit(ctx, step, by); err != nil {
		return api.Offer{}, err
	}
	secret := []byte(rand.Text())
	handOver := func(socket *os.File) {
		if err := s.Runner.HandOver(step.Run, step.Step, socket, secret); err != nil {
			s.Log.Warn("a step's output goes on through the daemons", "job", step.Run.Job, "error", err)
		}
	}
	ticket, err := s.Member.Bus().IssueTicket(by.UID, handOver)
	if err != nil {
		return api.Offer{}, err
	}
	return api.Offer{Address: s.Member.Bus().Self().Addr, Ticket: ticket, Secret: secret}, nil
}
