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
	"skerry/node"
	"skerry/node/api"
)

func backupCommand() *cli.Command {
	return &cli.Command{
		Name: "backup", Usage: "save the state and history of the live cluster to one file", ArgsUsage: "FILE",
		Description: "The file holds users' scripts and environments, and not the config file or the secret.\n" +
			"An earlier backup of that name is replaced, and no other file is.",
		Action: func(ctx context.Context, c *cli.Command) error {
			if c.NArg() != 1 {
				return errors.New("name one file, as in: skerry backup /srv/skerry.backup")
			}
			return backup(ctx, c.Args().First())
		},
	}
}

// backup replaces the file only with a whole one.
func backup(ctx context.Context, path string) error {
	if err := checkReplaceable(path); err != nil {
		return err
	}
	stream, err := api.Backup.Open(ctx, api.Local(), api.None{})
	if err != nil {
		return err
	}
	defer stream.Close()
	file, err := renameio.NewPendingFile(path, renameio.WithPermissions(0o600), renameio.WithTempDir(filepath.Dir(path)))
	if err != nil {
		return fmt.Errorf("cannot make a file in %s: %w", filepath.Dir(path), cmp.Or(errors.Unwrap(err), err))
	}
	content, err := gzip.NewReader(io.TeeReader(stream, file))
	if err == nil {
		_, err = io.Copy(io.Discard, content) // This checks its length and checksum.
	}
	if err != nil {
		err = fmt.Errorf("the backup was cut short (%w), and %s is as it was; see `skerry status`, and try again", err, path)
		return errors.Join(err, file.Cleanup())
	}
	if err := errors.Join(file.CloseAtomicallyReplace(), file.Cleanup()); err != nil {
		return err
	}
	if err := durable.SyncDir(filepath.Dir(path)); err != nil {
		return err
	}
	fmt.Printf("Saved the cluster to %s.\n", path)
	return nil
}

// checkReplaceable allows only an earlier backup or an empty file, such as mktemp makes.
func checkReplaceable(path string) error {
	const example = "as in: skerry backup /srv/skerry.backup"
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular(): // Root's rename would replace even /dev/stdout.
		return fmt.Errorf("%s is not a plain file; name one, %s", path, example)
	case info.Size() == 0:
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot tell whether %s is a backup, so it is not replaced: %w", path, err)
	}
	defer file.Close()
	if !node.IsBackup(file) {
		return fmt.Errorf("%s exists and is not a backup, so it is not replaced; remove it or name another, %s",
			path, example)
	}
	return nil
}
