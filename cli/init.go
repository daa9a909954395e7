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

	"skerry/node"
	"skerry/node/config"
)

func initCommand() *cli.Command {
	return &cli.Command{
		Name:  "init",
		Usage: "write a config file with a new secret, and make this machine the cluster's first node",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "config", Value: config.DefaultPath, Usage: "the `FILE` to write"},
			&cli.StringFlag{Name: "state", Value: config.DefaultStateDir, Usage: "the `DIR` of this node's data"},
			&cli.StringFlag{Name: "cluster", Value: config.Default().Settings.Cluster, Usage: "the cluster's `NAME`"},
			&cli.StringFlag{Name: "address", DefaultText: "its host name", Usage: "the `HOST` or HOST:PORT at which other nodes reach this one"},
		},
		Action: func(_ context.Context, c *cli.Command) error {
			host, err := os.Hostname()
			if err != nil {
				return err
			}
			if c.IsSet("address") {
				host = c.String("address")
			}
			return initCluster(c.String("config"), c.String("state"), c.String("cluster"), host)
		},
	}
}

const firstFile = `# The same file goes on every node. It holds the secret, so keep it at mode 600.
cluster = %q
secret  = %q
# Where a new node knocks. Name a few more nodes, as in "n[1-3]", so that one can join while this one is off.
peers   = %q
port    = %s

# CPUs, memory and GPUs are detected, and the partition "main" holds every node.
# docs/configuration.md lists the other keys. After an edit, run: skerry reload
`

func initCluster(path, stateDir, cluster, address string) error {
	if strings.ContainsAny(address, ", \n") {
		return errors.New("--address takes this node's address alone; add other peers to the file afterwards")
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = address
		port = strconv.Itoa(config.DefaultPort)
	}
	text := fmt.Sprintf(firstFile, cluster, config.NewSecret(), address, port)
	if _, err := config.Parse("the file that these options give", []byte(text)); err != nil {
		return err
	}
	// The file comes first, because its creation is what refuses a second init.
	err = os.MkdirAll(filepath.Dir(path), 0o755)
	var f *os.File
	if err == nil {
		f, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	}
	switch {
	case errors.Is(err, os.ErrExist):
		return fmt.Errorf("%s exists, and a new secret would cut this node off; to add a node, copy that file to it", path)
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("%w; run it with sudo, or name places of your own with --config and --state", err)
	case err != nil:
		return err
	}
	_, err = f.WriteString(text)
	err = errors.Join(err, f.Close())
	if err == nil {
		err = node.Found(stateDir)
	}
	if err != nil {
		return errors.Join(err, os.Remove(path))
	}
	fmt.Printf(`Wrote %s, with %s as the first node.

  1. Copy that file (mode 600) and the skerry binary to each node.
  2. Open port %s between the nodes, for TCP and UDP. MPI jobs use other ports too.
  3. On each node, this one included, run: sudo skerry install
`, path, host, port)
	return nil
}
