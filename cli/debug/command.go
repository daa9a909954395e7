// Package debug is `skerry debug`, which saves what it takes to find a fault on this node, or one profile of its
// daemon.
//
// The archive is made to be sent to others, and is needed most when things are broken. So these must always hold:
//
//   - It has no secret. It takes from the config file and the cluster only what any user may read, and a few keys that
//     config.go lists. Nothing is copied and then masked.
//   - It is saved within a bounded time, whatever hangs. Each part is fetched by a goroutine of its own, and the parts
//     that fail or are late are named instead.
//   - Only its owner can read it, and it never replaces a file.
package debug

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/urfave/cli/v3"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/topology"
)

const (
	// These are the defaults of --seconds.
	archiveSeconds = 2
	profileSeconds = 10
	// answerTimeout is how long anything may take beyond those seconds. It is a little more than `skerry status` needs
	// to find that there is no leader, and than a call needs to find that the daemon is frozen.
	answerTimeout = 13 * time.Second
)

// Command is `skerry debug`.
func Command() *cli.Command {
	return &cli.Command{
		Name:      "debug",
		Usage:     "save this node's logs, status, profiles and config, without secrets, in one archive",
		ArgsUsage: "[FILE]",
		Description: "It needs root, or to be the user who runs the daemon. It never replaces a file.\n" +
			"With no leader, no daemon or a hung one, it saves what it can and names what is missing.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "profile", Usage: "save only this `KIND` of profile: " + api.ProfileKindNames()},
			&cli.IntFlag{
				Name:        "seconds",
				Usage:       "record the cpu, block and mutex profiles for `N` seconds",
				DefaultText: fmt.Sprintf("%d, or %d with --profile", archiveSeconds, profileSeconds),
			},
			&cli.StringFlag{
				Name:        "config",
				Usage:       "the config `FILE`",
				DefaultText: "the daemon's, or " + config.DefaultPath,
			},
			&cli.StringFlag{
				Name:        "state",
				Usage:       "the `DIR` of this node's data",
				DefaultText: "the daemon's, or " + config.DefaultStateDir,
			},
		},
		Action: run,
	}
}

func run(ctx context.Context, cmd *cli.Command) error {
	if cmd.NArg() > 1 {
		return errors.New("name at most one file, as in: skerry debug, or skerry debug --profile cpu cpu.pprof")
	}
	client := api.Local()
	if err := checkCaller(client.Socket); err != nil {
		return err
	}
	if cmd.IsSet("profile") {
		return saveProfile(ctx, cmd, client)
	}
	return saveArchive(ctx, cmd, client)
}

// checkCaller refuses whom the daemon would refuse, so that the answer is the same when the daemon is hung or dead.
// It is no defence. The daemon checks for itself, and the files have their modes.
func checkCaller(socket string) error {
	info, err := os.Stat(socket)
	if err != nil || os.Geteuid() == 0 {
		return nil
	}
	if daemonUID := info.Sys().(*syscall.Stat_t).Uid; int(daemonUID) != os.Geteuid() {
		return api.DebugDenied()
	}
	return nil
}

// profileRequest reads --seconds for a profile of the given kind.
func profileRequest(cmd *cli.Command, kind api.ProfileKind, defaultSeconds int) (api.ProfileRequest, error) {
	request := api.ProfileRequest{Kind: kind, Seconds: defaultSeconds}
	if cmd.IsSet("seconds") {
		request.Seconds = cmd.Int("seconds")
	}
	return request, request.Check()
}

// withDeadline bounds the whole of a command whose profiles record for this many seconds.
func withDeadline(ctx context.Context, seconds int) (context.Context, context.CancelFunc) {
	timeout := time.Duration(seconds)*time.Second + answerTimeout
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("there was no answer within %s", timeout))
}

func saveProfile(ctx context.Context, cmd *cli.Command, client api.Client) error {
	request, err := profileRequest(cmd, api.ProfileKind(cmd.String("profile")), profileSeconds)
	if err != nil {
		return err
	}
	path := cmp.Or(cmd.Args().First(), defaultName()+"-"+profileFileName(request.Kind))
	if err := checkUnused(path); err != nil {
		return err
	}
	ctx, cancel := withDeadline(ctx, request.Seconds)
	defer cancel()
	profile, err := api.Profile.Do(ctx, client, request)
	if err != nil {
		return err
	}
	if err := writeNewFile(path, profile); err != nil {
		return err
	}
	if request.Kind == api.GoroutineStacks {
		fmt.Printf("Saved %s.\n", path)
	} else {
		fmt.Printf("Saved %s. Open it with: go tool pprof %[1]s\n", path)
	}
	return nil
}

func saveArchive(ctx context.Context, cmd *cli.Command, client api.Client) error {
	request, err := profileRequest(cmd, api.CPUProfile, archiveSeconds)
	if err != nil {
		return err
	}
	name := defaultName()
	path := cmp.Or(cmd.Args().First(), name+".tar.gz")
	if err := checkUnused(path); err != nil {
		return err
	}
	ctx, cancel := withDeadline(ctx, request.Seconds)
	defer cancel()
	sources := newSources(ctx, client, options{
		version:        cmd.Root().Version,
		configFile:     cmd.String("config"),
		stateDir:       cmd.String("state"),
		profileSeconds: request.Seconds,
	})
	saved := collect(ctx, sources.parts())
	if saved.refusal != nil {
		return saved.refusal
	}
	archive, err := saved.pack(name)
	if err != nil {
		return err
	}
	if err := writeNewFile(path, archive); err != nil {
		return err
	}
	for _, line := range saved.missingLines() {
		fmt.Fprintln(os.Stderr, "skerry: warning: the archive lacks", line)
	}
	fmt.Printf("Saved %s. It has no secrets, but it names users, nodes and paths.\n", job.Printable(path))
	return nil
}

// defaultName tells apart what is saved on different nodes and at different times.
func defaultName() string {
	host, _ := os.Hostname() // The time alone will do.
	return "skerry-debug-" + topology.ShortName(host) + time.Now().Format("-20060102-150405")
}

// checkUnused spares the user the wait for something that writeNewFile would refuse.
func checkUnused(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return existsError(path)
	}
	return nil
}

// writeNewFile makes a file that only its owner can read. It follows no link, and leaves no file if it fails.
func writeNewFile(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return existsError(path)
	}
	if err != nil {
		return fmt.Errorf("%w; name a file in a directory that you can write to", err)
	}
	_, writeErr := file.Write(content)
	closeErr := file.Close()
	if err := errors.Join(writeErr, closeErr); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func existsError(path string) error {
	return fmt.Errorf("%s exists, and is not replaced; remove it or name another file", path)
}
