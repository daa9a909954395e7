package node

import (
	"context"
	"crypto/rand"
	"os"

	"skerry/node/api"
	"skerry/node/state"
)

// offerShortcut lets the caller's srun connect straight to the supervisor, under a secret that only those two get.
func (d *daemon) offerShortcut(ctx context.Context, to api.StepOf, by state.Caller) (offer api.Offer, err error) {
	if err := d.agent.Admit(ctx, to, by); err != nil {
		return offer, err
	}
	offer = api.Offer{Address: d.member.Bus().Self().Addr, Secret: []byte(rand.Text())}
	secret := offer.Secret
	offer.Ticket, err = d.member.Bus().Expect(by.UID, func(socket *os.File) {
		if err := d.runner.HandOver(to.Run, to.Step, socket, secret); err != nil {
			d.Log.Warn("a step's output goes on through the daemons", "job", to.Run.Job, "error", err)
		}
	})
	return offer, err
}
