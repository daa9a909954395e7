package node

import (
	"context"
	"fmt"
	"slices"

	"skerry/internal/wire"
	"skerry/node/api"
	"skerry/node/users"
)

// reserve checks a reservation's people, since a mistyped name would keep its nodes from everyone.
func (d *daemon) reserve(ctx context.Context, c *localCall) (wire.Raw, error) {
	var change api.ReservationChange
	if err := wire.Unmarshal(c.Body, &change); err != nil {
		return nil, err
	}
	if r := &change.Reservation; d.caller(c).Admin { // The leader refuses anyone else.
		if err := d.spellNames(users.Passwd, "user", r.Users); err != nil {
			return nil, err
		}
		if err := d.spellNames(users.Group, "group", r.Groups); err != nil {
			return nil, err
		}
		r.Users, r.Groups = slices.Compact(r.Users), slices.Compact(r.Groups)
	}
	call := c.Call
	call.Body = wire.Marshal(change)
	return d.forward(ctx, call, 0)
}

// spellNames rewrites names and numbers as jobs carry them. A number with no name stays as it is.
func (d *daemon) spellNames(db users.Database, noun string, names []string) error {
	for i, name := range names {
		spelt, err := d.users.Name(db, name)
		if err != nil {
			return fmt.Errorf("on %s, the %s %.40q cannot be looked up: %w; try again later", d.Name, noun, name, err)
		}
		names[i] = spelt
		if spelt == "" {
			return api.Errorf(api.Invalid, "%s knows no %s %.40q; correct it, or take it out of the reservation", d.Name, noun, name)
		}
	}
	return nil
}
