package simulate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/urfave/cli/v3"

	"skerry/sched"
)

// Command returns `skerry simulate`.
func Command() *cli.Command {
	return &cli.Command{
		Name:      "simulate",
		Usage:     "replay a job log through the scheduler, and measure the waits",
		ArgsUsage: "TRACE",
		Description: "TRACE is a log in the Standard Workload Format, compressed with gzip if its name ends in .gz.\n" +
			"Its header's MaxProcs gives the size of the machine.",
		Flags: []cli.Flag{
			&cli.StringFlag{
				Name:  "policy",
				Value: "default",
				Usage: "the `ORDER` of the queue: default, fair, easy or fcfs",
			},
			&cli.StringFlag{Name: "schedule", Usage: "write a line job_number,start_seconds for each job to `FILE`"},
			&cli.BoolFlag{Name: "json", Usage: "print JSON"},
		},
		Action: run,
	}
}

func run(ctx context.Context, cmd *cli.Command) error {
	if cmd.NArg() != 1 {
		return errors.New("name one log to replay, as in `skerry simulate jobs.swf.gz`")
	}
	policy := cmd.String("policy")
	order, err := parsePolicy(policy)
	if err != nil {
		return err
	}
	// The path is checked first, since a replay can take minutes.
	schedulePath := cmd.String("schedule")
	if err := checkSchedulePath(schedulePath); err != nil {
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
	if err := printMetrics(cmd, measure(t, policy, starts)); err != nil {
		return err
	}
	if schedulePath == "" {
		return nil
	}
	return writeSchedule(schedulePath, t, starts)
}

// parsePolicy returns the order of the queue that --policy names. The empty order is the scheduler's default.
func parsePolicy(policy string) (sched.Order, error) {
	order := sched.Order(policy)
	switch order {
	case "default":
		return "", nil
	case sched.FairShort, sched.FairAge, sched.EASY, sched.FCFS:
		return order, nil
	}
	return "", fmt.Errorf("there is no policy %.40q; set --policy to default, fair, easy or fcfs", policy)
}

func printMetrics(cmd *cli.Command, m metrics) error {
	w := cmd.Root().Writer
	if cmd.Bool("json") {
		return json.NewEncoder(w).Encode(m)
	}
	return m.writeText(w)
}
