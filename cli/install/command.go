// Package install is `skerry install` and `skerry uninstall`: the binary, Slurm's names, the manual, a systemd unit
// and a setting of systemd-logind.
//
// Both may be run again, also after they failed half way. Neither touches the config file or the data.
package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/urfave/cli/v3"

	"skerry/cli/manual"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/config"
)

// Command is `skerry install`.
func Command() *cli.Command {
	return &cli.Command{
		Name:  "install",
		Usage: "make this machine a node, as a systemd service; or upgrade it",
		Description: "It copies this binary to " + string(local) + "/bin, links Slurm's names there, and starts " + unitName + ".\n" +
			"Run again, it restarts the daemon with this binary while jobs keep running.",
		Flags: []cli.Flag{&cli.BoolFlag{Name: "force", Usage: "take Slurm's command names even though Slurm is installed"}},
		Action: func(ctx context.Context, c *cli.Command) error {
			if err := checkCaller(c); err != nil {
				return err
			}
			return install(ctx, c.Root(), c.Bool("force"))
		},
	}
}

// ManualCommand writes the man pages and completions that `make dist` ships.
func ManualCommand() *cli.Command {
	return &cli.Command{
		Name: "manual", Hidden: true, ArgsUsage: "PREFIX",
		Action: func(_ context.Context, c *cli.Command) error {
			if c.NArg() != 1 {
				return errors.New("name the one directory beneath which to write share/")
			}
			own, _ := manual.Files(c.Root())
			return prefix(c.Args().First()).putManual(own)
		},
	}
}

func checkCaller(c *cli.Command) error {
	if os.Geteuid() != 0 {
		return fmt.Errorf("%s needs root, so run it with sudo; `skerry sandbox` gives a cluster to try without", c.Name)
	}
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		return errors.New("systemd does not run this machine; have its own init run `skerry serve`, and get Slurm's names with `skerry link DIR`")
	}
	return nil
}

func install(ctx context.Context, root *cli.Command, force bool) error {
	running, err := askDaemon(ctx)
	upgrading := err == nil
	if upgrading && !serviceRuns() {
		return fmt.Errorf("a daemon that is not %s serves %s; stop it first, and its jobs will pass to the service", unitName, api.DefaultSocket)
	}
	// A daemon that runs must not be stopped for one that cannot start.
	if _, err := loadFile(running.ConfigFile); err != nil {
		return fmt.Errorf("%w; nothing was changed", err)
	}
	if upgrading {
		if err := local.keepBinary(); err != nil {
			return err
		}
	}
	if err := placeFiles(root, force); err != nil {
		return withWayBack(err)
	}
	members, err := startService(ctx)
	if err != nil {
		return withWayBack(err)
	}
	if err := removeIfThere(local.bin(previous)); err != nil {
		return err
	}
	fmt.Printf("Started %s, which also starts at boot.\n", unitName)
	file, err := loadFile(members.ConfigFile)
	if err != nil {
		return err
	}
	report(members, &file.Local)
	return nil
}

func withWayBack(err error) error {
	if path := local.bin(previous); exists(path) {
		return fmt.Errorf("%w. To go back to the binary that ran before: sudo %s install", err, path)
	}
	return err
}

// loadFile reads what a daemon with this --config reads. An admin may have given the unit one.
func loadFile(given string) (*config.File, error) {
	file, err := config.Load(cmp.Or(given, config.DefaultPath))
	if given == "" && errors.Is(err, fs.ErrNotExist) {
		return config.Default(), nil
	}
	return file, err
}

func placeFiles(root *cli.Command, force bool) error {
	syscall.Umask(0o022) // Every user runs these commands, whatever root's habits.
	self, err := os.Executable()
	if err != nil {
		return err
	}
	own, borrowed := manual.Files(root)
	binary := local.bin("skerry")
	if self == packaged {
		binary, own, err = packaged, nil, removeIfThere(binary) // An older copy would hide the package's.
	} else {
		err = local.putBinary(self)
	}
	if err != nil {
		return err
	}
	fmt.Printf("Installed skerry %s as %s.\n", root.Version, binary)
	if rival := local.findSlurm(os.Getenv("PATH")); rival != "" && !force {
		borrowed = nil
		fmt.Printf("%s is not skerry's, so Slurm's names are left alone. Use `skerry sbatch` and so on, or take them with: sudo skerry install --force\n", job.Printable(rival))
	} else if err := local.link(binary); err != nil {
		return err
	} else {
		fmt.Printf("Linked sbatch, srun and Slurm's other names in %s.\n", local.bin(""))
	}
	if err := local.putManual(own, borrowed); err != nil {
		return err
	}
	if err := spareSharedMemory(); err != nil {
		return err
	}
	return writeUnit(binary)
}

func report(members api.Membership, file *config.Local) {
	switch {
	case members.Leader == "":
		fmt.Printf("%s runs, but has no leader yet: %s\n", members.Self, job.Printable(members.Waiting))
	case file.Secret == nil:
		fmt.Printf("%s is a cluster of one, and takes jobs.\n", members.Self)
	default:
		fmt.Printf("%s is in the cluster %s, which %s leads.\n", members.Self, members.Cluster, members.Leader)
	}
	for _, problem := range members.Problems {
		fmt.Println("Problem:", job.Printable(problem))
	}
	if file.Secret == nil {
		fmt.Printf("To add nodes, run `sudo skerry init`; they will need port %d, for TCP and UDP.\n", file.Port)
	} else {
		fmt.Printf("Open port %d between the nodes, for TCP and UDP. MPI jobs use other ports too.\n", file.Port)
	}
}
