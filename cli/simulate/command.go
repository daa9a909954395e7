// Package simulate replays a job log in the Standard Workload Format through the real scheduler.
//
// The machine is one pool of identical processors. The scheduler sees each
// job's size, owner and time limit, and learns its run time only when it ends.
package simulate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/urfave/cli/v3"

	"skerry/sched"
)

// Command is `skerry simulate`.
func Command() *cli.Command {
	return &cli.Command{
		Name:      "simulate",
		Usage:     "replay a job log through the scheduler, and measure the waits",
		ArgsUsage: "TRACE",
		Description: "TRACE is a log in the Standard Workload Format, compressed with gzip if its name ends in .gz.\n" +
			"Its header's MaxProcs gives the size of the machine.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "policy", Value: "default", Usage: "the `ORDER` of the queue: default, fair, easy or fcfs"},
			&cli.StringFlag{Name: "schedule", Usage: "write a line job_number,start_seconds for each job to `FILE`"},
			&cli.BoolFlag{Name: "json", Usage: "print JSON"},
		},
		Action: run,
	}
}

func orderOf(policy string) (sched.Order, error) {
	switch order := sched.Order(policy); order {
	case "default":
		return "", nil
	case sched.FairShort, sched.FairAge, sched.EASY, sched.FCFS:
		return order, nil
	}
	return "", fmt.Errorf("there is no policy %.40q; set --policy to default, fair, easy or fcfs", policy)
}

func run(ctx context.Context, cmd *cli.Command) error {
	if cmd.NArg() != 1 {
		return errors.New("name one log to replay, as in `skerry simulate jobs.swf.gz`")
	}
	order, err := orderOf(cmd.String("policy"))
	if err != nil {
		return err
	}
	if err := checkSchedulePath(cmd.String("schedule")); err != nil {
		return err
	}
	t, err := loadTrace(cmd.Args().First())
	if err != nil {
		return err
	}
	starts, err := replay(ctx, t, order)
	if err != nil {
		return err
	}
	m := measure(t, cmd.String("policy"), starts)
	out := cmd.Root().Writer
	if cmd.Bool("json") {
		err = json.NewEncoder(out).Encode(m)
	} else {
		err = m.print(out)
	}
	if path := cmd.String("schedule"); err == nil && path != "" {
		return writeSchedule(path, t, starts)
	}
	return err
}
