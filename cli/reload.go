package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"
	"golang.org/x/term"

	"skerry/job"
	"skerry/node/api"
)

func reloadCommand() *cli.Command {
	return &cli.Command{
		Name:  "reload",
		Usage: "put this node's config file in force for the whole cluster, and print what changed",
		Description: "No restart is needed, except for the keys by which a node joins and listens:\n" +
			"secret, peers, port, network, voter and [web]. Each node reads those from its own file when it starts.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "yes", Aliases: []string{"y"}, Usage: "agree to a keep_history that deletes records"},
			&cli.BoolFlag{
				Name:    "dry-run",
				Aliases: []string{"n"},
				Usage:   "print the changes and the jobs that they would affect, and change nothing",
			},
		},
		Action: runReload,
	}
}

// runReload only asks. It is the daemon that reads the file.
func runReload(ctx context.Context, cmd *cli.Command) error {
	if cmd.Bool("dry-run") {
		return previewReload(ctx)
	}
	differences, err := api.Reload.Do(ctx, api.Local(), api.None{})
	if api.Is(err, api.Unconfirmed) && confirmDeletion(err, cmd.Bool("yes")) {
		differences, err = api.ConfirmedReload.Do(ctx, api.Local(), api.None{})
	}
	if err != nil {
		return err
	}
	if len(differences) == 0 {
		fmt.Println("Nothing changed: the file says what is already in force.")
	}
	for _, line := range differences {
		fmt.Println(job.Printable(line))
	}
	return nil
}

func previewReload(ctx context.Context) error {
	preview, err := api.PreviewReload.Do(ctx, api.Local(), api.None{})
	if err != nil {
		return err
	}
	lines := preview.Differences
	for _, effect := range slices.Concat(preview.Warnings, preview.Notes) {
		lines = append(lines, api.ReloadWarning+effect)
	}
	for _, line := range lines {
		fmt.Println(job.Printable(line))
	}
	if len(lines) == 0 {
		fmt.Println("Nothing would change: the file says what is already in force.")
	} else {
		fmt.Println("This was a dry run, and nothing was changed.")
	}
	return nil
}

// confirmDeletion says what history a reload would delete, and reports whether the admin agrees.
func confirmDeletion(refusal error, alreadyAgreed bool) bool {
	canAsk := term.IsTerminal(int(os.Stdin.Fd()))
	if !alreadyAgreed && !canAsk {
		return false
	}
	whatIsDeleted, _, _ := strings.Cut(refusal.Error(), ";") // The rest of the refusal says how to confirm.
	fmt.Fprintln(os.Stderr, job.Printable(whatIsDeleted)+".")
	if alreadyAgreed {
		return true
	}
	fmt.Fprint(os.Stderr, "Delete them? [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // The end of the input counts as a no.
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}
