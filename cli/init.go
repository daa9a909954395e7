package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/urfave/cli/v3"

	"skerry/node/config"
	"skerry/node/consensus"
)

// configTemplate takes the cluster's name, the secret, the first node's address and the port.
const configTemplate = `# The same file goes on every node. It holds the secret, so keep it at mode 600.
cluster = %q
secret  = %q
# Where a new node knocks. Name a few more nodes, as in "n[1-3]", so that one can join while this one is off.
peers   = %q
port    = %s

# CPUs, memory and GPUs are detected, and the partition "main" holds every node.
# docs/configuration.md lists the other keys. After an edit, run: skerry reload
`

// nextSteps takes the file's path, the first node's host and the port.
const nextSteps = `Wrote %s, with %s as the first node.

  1. Copy that file (mode 600) and the skerry binary to each node.
  2. Open port %s between the nodes, for TCP and UDP. MPI jobs use other ports too.
  3. On each node, this one included, run: sudo skerry install
`

func initCommand() *cli.Command {
	return &cli.Command{
		Name:  "init",
		Usage: "write a config file with a new secret, and make this machine the cluster's first node",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "config", Value: config.DefaultPath, Usage: "the `FILE` to write"},
			&cli.StringFlag{Name: "state", Value: config.DefaultStateDir, Usage: "the `DIR` of this node's data"},
			&cli.StringFlag{Name: "cluster", Value: config.Default().Settings.Cluster, Usage: "the cluster's `NAME`"},
			&cli.StringFlag{
				Name:        "address",
				Usage:       "the `HOST` or HOST:PORT at which other nodes reach this one",
				DefaultText: "its host name",
			},
		},
		Action: runInit,
	}
}

func runInit(_ context.Context, cmd *cli.Command) error {
	address, err := os.Hostname()
	if err != nil {
		return err
	}
	if cmd.IsSet("address") {
		address = cmd.String("address")
	}
	return initCluster(cmd.String("config"), cmd.String("state"), cmd.String("cluster"), address)
}

// initCluster writes the config file, and makes the data directory the first of a new cluster.
// A data directory of a cluster of one keeps its jobs.
func initCluster(path, stateDir, cluster, address string) error {
	if strings.ContainsAny(address, ", \n") {
		return errors.New("--address takes this node's address alone; add other peers to the file afterwards")
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = address
		port = strconv.Itoa(config.DefaultPort)
	}
	text := fmt.Sprintf(configTemplate, cluster, config.NewSecret(), address, port)
	if _, err := config.Parse("the file that these options give", []byte(text)); err != nil {
		return err
	}
	// The file comes first, because its creation is what refuses a second init.
	if err := writeNewConfig(path, text); err != nil {
		return err
	}
	if err := consensus.Found(stateDir); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	fmt.Printf(nextSteps, path, host, port)
	return nil
}

// writeNewConfig never replaces a file, and leaves none behind if it fails.
func writeNewConfig(path, text string) error {
	file, err := createExclusively(path)
	switch {
	case errors.Is(err, os.ErrExist):
		const exists = "%s exists, and a new secret would cut this node off; to add a node, copy that file to it"
		return fmt.Errorf(exists, path)
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("%w; run it with sudo, or name places of your own with --config and --state", err)
	case err != nil:
		return err
	}
	_, writeErr := file.WriteString(text)
	closeErr := file.Close()
	if err := errors.Join(writeErr, closeErr); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func createExclusively(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}
