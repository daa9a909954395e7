package route

import (
	"context"
	"fmt"
	"slices"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/socket"
	"skerry/node/users"
)

// reserve checks the users and groups of a reservation before it forwards the call, since a mistyped name would keep
// the reserved nodes from everyone.
func (r *Router) reserve(ctx context.Context, call *socket.Call) (wire.Raw, error) {
	var change api.ReservationChange
	if err := wire.Unmarshal(call.Body, &change); err != nil {
		return nil, err
	}
	if r.caller(call).Admin { // The leader refuses anyone else, so they get no look-ups.
		if err := r.resolveUsersAndGroups(&change.Reservation); err != nil {
			return nil, err
		}
	}
	checked := call.Call
	checked.Body = wire.Marshal(change)
	return r.Leader.Call(ctx, checked)
}

func (r *Router) resolveUsersAndGroups(reservation *job.Reservation) (err error) {
	reservation.Users, err = r.resolveNames(users.Passwd, "user", reservation.Users)
	if err != nil {
		return err
	}
	reservation.Groups, err = r.resolveNames(users.Group, "group", reservation.Groups)
	return err
}

// resolveNames rewrites names and numbers, in place, as jobs carry them. A number that has no name stays as it is.
func (r *Router) resolveNames(db users.Database, noun string, names []string) ([]string, error) {
	for i, given := range names {
		name, err := r.users.Name(db, given)
		if err != nil {
			const failed = "on %s, the %s %.40q cannot be looked up: %w; try again later"
			return nil, fmt.Errorf(failed, r.Node, noun, given, err)
		}
		if name == "" {
			const unknown = "%s knows no %s %.40q; correct it, or take it out of the reservation"
			return nil, api.Errorf(api.Invalid, unknown, r.Node, noun, given)
		}
		names[i] = name
	}
	return slices.Compact(names), nil
}
