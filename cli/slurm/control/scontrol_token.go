package control

import (
	"errors"
	"math"
	"strconv"
	"time"

	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/node/api"
)

// defaultLifespan is Slurm's.
const defaultLifespan = 30 * time.Minute

// token prints a token for the REST routes, as a line that a shell can export.
func (s *scontrol) token(args []string) error {
	request := api.TokenRequest{Lifetime: defaultLifespan}
	keys := option.Keys{
		option.ParsedKey("lifespan", &request.Lifetime, parseLifespan),
		option.ParsedKey("username", &request.User, func(name string) (string, error) { return name, nil }),
		option.ParsedKey("admin", &request.Admin, parse.YesNo),
	}
	if err := keys.Apply(args); err != nil {
		return err
	}
	text, err := api.IssueToken.Do(s.inv.Ctx, s.inv.Client, request)
	if err != nil {
		return err
	}
	return s.inv.Print("SLURM_JWT=" + text + "\n")
}

// parseLifespan leaves the limits to the daemon, whose refusal names them.
func parseLifespan(text string) (time.Duration, error) {
	if option.IsKeyword(text, "infinite", 3) || option.IsKeyword(text, "unlimited", 3) {
		return math.MaxInt64, nil
	}
	seconds, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0, errors.New("write a number of seconds, as in lifespan=3600")
	}
	return time.Duration(seconds) * time.Second, nil
}
