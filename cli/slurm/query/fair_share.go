package query

import (
	"cmp"
	"math"
	"os/user"
	"slices"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
	"skerry/node/api"
	"skerry/sched"
)

// Standings lists the users with recent usage, and the caller in any case, in the order of their names.
func Standings(inv *command.Invocation) ([]sched.Standing, error) {
	standings, err := api.Shares.Do(inv.Ctx, inv.Client, api.None{})
	if err != nil {
		return nil, ContactError(err)
	}
	if !slices.ContainsFunc(standings, func(s sched.Standing) bool { return s.UID == inv.UID }) {
		standings = append(standings, sched.Standing{User: callerName(inv), UID: inv.UID})
	}
	slices.SortFunc(standings, func(a, b sched.Standing) int { return strings.Compare(a.User, b.User) })
	return standings, nil
}

func callerName(inv *command.Invocation) string {
	uid := format.Int(inv.UID)
	if caller, err := user.LookupId(uid); err == nil {
		return caller.Username
	}
	return cmp.Or(inv.Getenv("USER"), uid)
}

// FairShareFactor is Slurm's classic factor for one of this many users, who all have equal shares.
// It is 1 with no usage, and a half with exactly one's share of it.
func FairShareFactor(standing sched.Standing, userCount int) float64 {
	return math.Exp2(-standing.Fraction * float64(userCount))
}
