package node

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"skerry/job/wire"
	"skerry/node/api"
)

// reserve checks a reservation's people, since a mistyped name would keep its nodes from everyone.
func (d *daemon) reserve(ctx context.Context, c *localCall) (wire.Raw, error) {
	var change api.ReservationChange
	if err := wire.Unmarshal(c.Body, &change); err != nil {
		return nil, err
	}
	if r := &change.Reservation; d.caller(c).Admin { // The leader refuses anyone else.
		if err := cmp.Or(d.spellNames("passwd", "user", r.Users), d.spellNames("group", "group", r.Groups)); err != nil {
			return nil, err
		}
		r.Users, r.Groups = slices.Compact(r.Users), slices.Compact(r.Groups)
	}
	call := c.Call
	call.Body = wire.Marshal(change)
	return d.forward(ctx, call, 0)
}

// spellNames rewrites names and numbers as jobs carry them. A number with no name stays as it is.
func (d *daemon) spellNames(database, noun string, names []string) error {
	for i, name := range names {
		if fields := query(database, name); len(fields) > 0 {
			names[i] = fields[0]
		} else if _, err := strconv.ParseUint(name, 10, 32); err != nil {
			return api.Errorf(api.Invalid, "%s knows no %s %.40q; correct it, or take it out of the reservation", d.Name, noun, name)
		}
	}
	return nil
}
