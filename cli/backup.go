package cli

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/urfave/cli/v3"

	"skerry/internal/durable"
	"skerry/node/api"
	"skerry/node/replica"
)

const backupExample = "as in: skerry backup /srv/skerry.backup"

func backupCommand() *cli.Command {
	return &cli.Command{
		Name:      "backup",
		Usage:     "save the state and history of the live cluster to one file",
		ArgsUsage: "FILE",
		Description: "The file holds users' scripts and environments, and not the config file or the secret.\n" +
			"An earlier backup of that name is replaced, and no other file is.",
		Action: runBackup,
	}
}

func runBackup(ctx context.Context, cmd *cli.Command) error {
	if cmd.NArg() != 1 {
		return errors.New("name one file, " + backupExample)
	}
	path := cmd.Args().First()
	if err := checkReplaceable(path); err != nil {
		return err
	}
	stream, err := api.Backup.Open(ctx, api.Local(), api.None{})
	if err != nil {
		return err
	}
	defer stream.Close()
	if err := saveBackup(stream, path); err != nil {
		return err
	}
	fmt.Printf("Saved the cluster to %s.\n", path)
	return nil
}

// saveBackup replaces the file at path only with a whole backup, and returns once that would outlast a power cut.
func saveBackup(stream io.Reader, path string) error {
	dir := filepath.Dir(path)
	file, err := renameio.NewPendingFile(path, renameio.WithPermissions(0o600), renameio.WithTempDir(dir))
	if err != nil {
		// The outer error names a temporary file, which would mean nothing to the user.
		return fmt.Errorf("cannot make a file in %s: %w", dir, cmp.Or(errors.Unwrap(err), err))
	}
	if err := copyWholeGzip(file, stream); err != nil {
		const cutShort = "the backup was cut short (%w), and %s is as it was; see `skerry status`, and try again"
		return errors.Join(fmt.Errorf(cutShort, err, path), file.Cleanup())
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return errors.Join(err, file.Cleanup())
	}
	return durable.SyncDir(dir)
}

// copyWholeGzip copies a gzip file as it is. It also unpacks it on the way, which checks its length and checksum.
func copyWholeGzip(to io.Writer, from io.Reader) error {
	content, err := gzip.NewReader(io.TeeReader(from, to))
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, content)
	return err
}

// checkReplaceable refuses any existing file but an earlier backup or an empty one, such as mktemp makes.
func checkReplaceable(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular(): // A rename by root would replace even /dev/stdout.
		return fmt.Errorf("%s is not a plain file; name one, %s", path, backupExample)
	case info.Size() == 0:
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot tell whether %s is a backup, so it is not replaced: %w", path, err)
	}
	defer file.Close()
	if !replica.IsBackup(file) {
		const notABackup = "%s exists and is not a backup, so it is not replaced; remove it or name another, %s"
		return fmt.Errorf(notABackup, path, backupExample)
	}
	return nil
}
