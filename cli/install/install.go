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

// install makes this machine a node that runs this binary. With force, it takes Slurm's names from an installed Slurm.
func install(ctx context.Context, root *cli.Command, force bool) error {
	before, err := askDaemon(ctx)
	isUpgrade := err == nil
	if isUpgrade && !serviceRuns() {
		const notTheService = "a daemon that is not %s serves %s; stop it first, and its jobs will pass to the service"
		return fmt.Errorf(notTheService, unitName, api.DefaultSocket)
	}
	// A daemon that runs must not be stopped for one that cannot start.
	if _, err := loadConfig(before.ConfigFile); err != nil {
		return fmt.Errorf("%w; nothing was changed", err)
	}
	if isUpgrade {
		if err := usrLocal.keepBinary(); err != nil {
			return err
		}
	}

	if err := placeFiles(root, force); err != nil {
		return withRollbackHint(err)
	}
	after, err := startService(ctx)
	if err != nil {
		return withRollbackHint(err)
	}
	if err := removeIfThere(usrLocal.bin(previousBinary)); err != nil {
		return err
	}
	fmt.Printf("Started %s, which also starts at boot.\n", unitName)

	file, err := loadConfig(after.ConfigFile)
	if err != nil {
		return err
	}
	printNodeSummary(after, &file.Local)
	return nil
}

func withRollbackHint(err error) error {
	if path := usrLocal.bin(previousBinary); exists(path) {
		return fmt.Errorf("%w. To go back to the binary that ran before: sudo %s install", err, path)
	}
	return err
}

// loadConfig reads what a daemon with this --config reads. An admin may have given the unit that option.
func loadConfig(given string) (*config.File, error) {
	file, err := config.Load(cmp.Or(given, config.DefaultPath))
	if given == "" && errors.Is(err, fs.ErrNotExist) {
		return config.Default(), nil
	}
	return file, err
}

// placeFiles writes every file that install is responsible for.
func placeFiles(root *cli.Command, force bool) error {
	syscall.Umask(0o022) // Every user runs these commands, whatever root's umask is.
	binary, err := placeBinary()
	if err != nil {
		return err
	}
	fmt.Printf("Installed skerry %s as %s.\n", root.Version, binary)
	linked, err := placeSlurmNames(binary, force)
	if err != nil {
		return err
	}

	skerryNamed, slurmNamed := manual.Files(root)
	var manuals []manual.Set
	if binary != packagedBinary { // A package brings its own copy of these.
		manuals = append(manuals, skerryNamed)
	}
	if linked {
		manuals = append(manuals, slurmNamed)
	}
	if err := usrLocal.putManual(manuals...); err != nil {
		return err
	}
	if err := configureLogind(); err != nil {
		return err
	}
	return writeUnit(binary)
}

// placeBinary returns the path of the binary that the service is to run. That is a copy of this one, unless this one
// came in a package.
func placeBinary() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	copyPath := usrLocal.bin(binaryName)
	if self == packagedBinary {
		return packagedBinary, removeIfThere(copyPath) // An older copy would come before the package's on PATH.
	}
	return copyPath, usrLocal.putBinary(self)
}

// placeSlurmNames links sbatch and the others to the binary, unless Slurm has those names and force is not set.
func placeSlurmNames(binary string, force bool) (linked bool, err error) {
	if slurmCommand := usrLocal.findSlurm(); slurmCommand != "" && !force {
		fmt.Printf("%s is not skerry's, so Slurm's names are left alone. "+
			"Use `skerry sbatch` and so on, or take them with: sudo skerry install --force\n",
			job.Printable(slurmCommand))
		return false, nil
	}
	if err := usrLocal.link(binary); err != nil {
		return false, err
	}
	fmt.Printf("Linked sbatch, srun and Slurm's other names in %s.\n", usrLocal.binDir())
	return true, nil
}

// printNodeSummary says how the node stands, and what the admin may have to do next.
func printNodeSummary(members api.Membership, file *config.Local) {
	isClusterOfOne := file.Secret == nil
	switch {
	case members.Leader == "":
		fmt.Printf("%s runs, but has no leader yet: %s\n", members.Self, job.Printable(members.Waiting))
	case isClusterOfOne:
		fmt.Printf("%s is a cluster of one, and takes jobs.\n", members.Self)
	default:
		fmt.Printf("%s is in the cluster %s, which %s leads.\n", members.Self, members.Cluster, members.Leader)
	}
	for _, problem := range members.Problems {
		fmt.Println("Problem:", job.Printable(problem))
	}
	if isClusterOfOne {
		fmt.Printf("To add nodes, run `sudo skerry init`; they will need port %d, for TCP and UDP.\n", file.Port)
	} else {
		fmt.Printf("Open port %d between the nodes, for TCP and UDP. MPI jobs use other ports too.\n", file.Port)
	}
}
