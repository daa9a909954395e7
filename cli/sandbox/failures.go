package sandbox

// This file has the commands that make things fail.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"skerry/cli/sandbox/home"
	"skerry/cli/sandbox/manager"
	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// maxDuration bounds each time that a sandbox is given, since one that is longer is a slip.
const maxDuration = 24 * time.Hour

// failure is a command's action, with the sandbox that it is in and its operand.
type failure func(ctx context.Context, cmd *cli.Command, h home.Home, operand string) error

func failureCommands() []*cli.Command {
	return []*cli.Command{
		{
			Name:      "crash",
			Usage:     "kill all that runs on a node, and have the cluster lose it at once",
			ArgsUsage: "NODE",
			Action:    inSandbox(onNodes(manager.Crash)),
		},
		{
			Name:      "boot",
			Usage:     "bring a crashed node back, and return when it takes jobs",
			ArgsUsage: "NODE",
			Action:    inSandbox(onNodes(manager.Boot)),
		},
		{
			Name:      "end",
			Usage:     "end a running job, an element or an array as the real event would",
			ArgsUsage: "JOB",
			Flags: []cli.Flag{
				&cli.StringFlag{Name: "as", Usage: "the `EVENT`: " + eventNames()},
				&cli.DurationFlag{
					Name:  "grace",
					Value: manager.DefaultGrace,
					Usage: "the `TIME` that the job gets to act on its warning or on TERM",
				},
			},
			Action: inSandbox(runEnd),
		},
		{
			Name:      "outage",
			Usage:     "have commands fail as without Slurm's controller, for a time such as 20s; 0 ends that",
			ArgsUsage: "TIME",
			Action:    inSandbox(runOutage),
		},
	}
}

// inSandbox makes an action that only the owner of a sandbox can run, and only from inside it.
func inSandbox(run failure) cli.ActionFunc {
	return func(ctx context.Context, cmd *cli.Command) error {
		h, found := home.Current()
		if !found {
			return fmt.Errorf("`%s` works only inside a sandbox, and never on a real cluster; run it under "+
				"`skerry sandbox`, after `eval \"$(skerry sandbox env DIR)\"`, or as DIR/bin/skerry", cmd.FullName())
		}
		if err := checkLive(h); err != nil {
			return err
		}
		if err := h.CheckOwner(); err != nil {
			return err
		}
		text, err := operand(cmd)
		if err != nil {
			return err
		}
		return run(ctx, cmd, h, text)
	}
}

func onNodes(call api.Call[[]string, api.None]) failure {
	return func(ctx context.Context, _ *cli.Command, h home.Home, hostList string) error {
		nodes, err := topology.Expand(hostList)
		if err != nil {
			return err
		}
		_, err = call.Do(ctx, manager.Client(h), nodes)
		return err
	}
}

func eventNames() string {
	var names []string
	for _, event := range manager.Events() {
		names = append(names, string(event))
	}
	return strings.Join(names, "|")
}

func runEnd(ctx context.Context, cmd *cli.Command, h home.Home, id string) error {
	ref, err := job.ParseRef(id)
	if err != nil {
		return err
	}
	event := manager.Event(strings.ToLower(cmd.String("as")))
	ending := manager.Ending{Job: ref, As: event, Grace: cmd.Duration("grace")}
	switch {
	case ref.Step != nil:
		return fmt.Errorf("%s is a step; name its job", ref)
	case !slices.Contains(manager.Events(), ending.As):
		return errors.New("say how the job is to end, with --as " + eventNames())
	case ending.Grace <= 0 || ending.Grace > maxDuration:
		return errors.New("--grace takes a time such as 5s, above 0 and up to a day")
	}
	_, err = manager.End.Do(ctx, manager.Client(h), ending)
	return err
}

func runOutage(_ context.Context, _ *cli.Command, h home.Home, text string) error {
	length, err := time.ParseDuration(text)
	if err != nil || length < 0 || length > maxDuration {
		return fmt.Errorf("an outage lasts for a time such as 20s, up to a day, and not %.40q; 0 ends it", text)
	}
	return h.SetOutage(length)
}
