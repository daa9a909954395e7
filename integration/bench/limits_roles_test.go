//go:build long

package bench

// This file has the parts of BenchmarkLimits that run on the test hosts.

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"skerry/job"
	"skerry/node/api"
)

// recordCost runs a program, exits as it did, and writes to a file its milliseconds and the peak megabytes of its
// largest process. Linux starts a child's peak at its parent's, which is why this is done from a process of its own.
func recordCost(path string, argv []string) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	began := time.Now()
	check(cmd.Start())
	_ = cmd.Wait() // The exit status says all that the error would.
	millis := time.Since(began).Seconds() * 1000
	peakMB := float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
	check(os.WriteFile(path, fmt.Appendln(nil, millis, peakMB), 0o644))
	os.Exit(cmd.ProcessState.ExitCode())
}

// standBy submits and lists jobs until its input ends. It prints a line when it has begun, and at the end the longest
// time of any command, in milliseconds.
func standBy() {
	const (
		pause = 25 * time.Millisecond
		// A load may cost the leader most just after its command has returned, as in the next pass.
		afterLoad = 100 * time.Millisecond
	)
	commands := [][]string{
		{"sbatch", "--hold", "--wrap", "true"},
		{"squeue", "-u", strconv.Itoa(os.Getuid())},
	}
	run(commands[0]...) // A user's first call also looks the user up.
	fmt.Println("ready")

	ctx, stop := context.WithCancel(context.Background())
	go func() {
		must(io.ReadAll(os.Stdin))
		time.AfterFunc(afterLoad, stop)
	}()
	var longest time.Duration
	for ctx.Err() == nil {
		for _, command := range commands {
			began := time.Now()
			run(command...)
			longest = max(longest, time.Since(began))
		}
		time.Sleep(pause)
	}
	fmt.Println(longest.Seconds() * 1000)
}

// callMany makes many calls of one kind, much faster than as many commands would. It exits at the first refusal.
//
//	jobs COUNT [AFTER]   submits held jobs, or jobs that wait for the dependency AFTER
//	unlike-jobs COUNT    submits held jobs whose time limits are all different, and over a minute
//	reservations COUNT   reserves n1 for an hour each, on the days from tomorrow
func callMany(kind string, count int, args []string) {
	const atOnce = 16
	calls, ctx := errgroup.WithContext(context.Background())
	calls.SetLimit(atOnce)
	for i := 0; i < count && ctx.Err() == nil; i++ {
		calls.Go(func() error {
			switch kind {
			case "reservations":
				return reserveDay(ctx, i+1)
			case "unlike-jobs":
				return submitWaitingJob(ctx, time.Duration(i+2)*time.Minute, nil)
			}
			return submitWaitingJob(ctx, 0, args)
		})
	}
	if err := calls.Wait(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func submitWaitingJob(ctx context.Context, timeLimit time.Duration, after []string) error {
	request := job.Request{Batch: true, WorkDir: "/tmp", Hold: len(after) == 0, TimeLimit: timeLimit}
	if len(after) > 0 {
		request.Dependency = must(job.ParseDependency(after[0]))
	}
	submission := api.Submission{Request: request, Program: &job.Program{Script: "#!/bin/sh\n"}}
	_, err := api.Submit.Do(ctx, api.Local(), submission)
	return err
}

func reserveDay(ctx context.Context, day int) error {
	start := time.Now().AddDate(0, 0, day)
	reservation := job.Reservation{
		Name:  fmt.Sprint("day", day),
		Start: start,
		End:   start.Add(time.Hour),
		Nodes: []string{"n1"},
		Users: []string{"nobody"},
	}
	_, err := api.Reserve.Do(ctx, api.Local(), api.ReservationChange{Reservation: reservation})
	return err
}
