// Package check is `skerry check`: whether a config file is sound, and this machine ready to be a node of it.
//
// It changes nothing, and works both before the daemon's first start and beside a running one. Each check is a method
// of checker, and prints its own verdicts: ok, a warning, or a fault, which makes the exit status 1. A warning or a
// fault comes with its remedy. checkNode lists the checks in the order in which they run.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/urfave/cli/v3"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/topology"
)

// answerTimeout bounds each wait for the daemon, another node or a directory service.
const answerTimeout = 5 * time.Second

// Command is `skerry check`.
func Command() *cli.Command {
	return &cli.Command{
		Name:      "check",
		Usage:     "check the config file, and that this machine is ready to be a node",
		ArgsUsage: "[FILE]",
		Description: "Each fault comes with its remedy, and makes the exit status 1. A warning does not.\n" +
			"Beside a running daemon, the file, the directory and the name default to the daemon's.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "config", DefaultText: config.DefaultPath, Usage: "the config `FILE`"},
			&cli.StringFlag{
				Name:        "state",
				DefaultText: config.DefaultStateDir,
				Usage:       "the `DIR` for this node's data",
			},
			&cli.StringFlag{Name: "name", DefaultText: "the short host name", Usage: "this node's `NAME`"},
			&cli.BoolFlag{Name: "file-only", Usage: "check the file alone, on a machine that is not a node"},
		},
		Action: run,
	}
}

// checker is what the checks go by, and what they have found.
type checker struct {
	output io.Writer
	faults int

	nodeName string
	stateDir string
	filePath string
	file     *config.File

	// If this node's daemon answers, daemonRuns is set and membership is its answer.
	daemonRuns bool
	membership api.Membership
	// If that daemon has a leader, ownNode is this node as the cluster sees it, and joinedNodes names all nodes.
	ownNode     *api.Node
	joinedNodes []string
}

func run(ctx context.Context, cmd *cli.Command) error {
	if cmd.NArg() > 1 || (cmd.NArg() == 1 && cmd.IsSet("config")) {
		return errors.New("name at most one file, as in: skerry check skerry.toml")
	}
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	givenFile := cmp.Or(cmd.Args().First(), cmd.String("config"))
	fileOnly := cmd.Bool("file-only")

	c := &checker{output: os.Stdout}
	if givenFile == "" || !fileOnly {
		c.findDaemon(ctx)
	}
	c.nodeName = topology.ShortName(cmp.Or(cmd.String("name"), c.membership.Self, host))
	c.stateDir = cmp.Or(cmd.String("state"), c.membership.StateDir, config.DefaultStateDir)
	if err := c.checkFile(cmp.Or(givenFile, c.membership.ConfigFile)); err != nil {
		return err
	}
	for _, found := range c.file.Settings.Contradictions() {
		c.fault("file", found.What, found.Remedy)
	}
	if !fileOnly {
		c.checkNode(ctx)
	}
	if c.faults > 0 {
		return cli.Exit(fmt.Sprintf("faults found: %d", c.faults), 1)
	}
	return nil
}

// checkFile loads the given file, or the default one, which may be missing.
// An error ends the whole check, since all the rest depends on the file.
func (c *checker) checkFile(given string) (err error) {
	c.filePath = cmp.Or(given, config.DefaultPath)
	c.file, err = config.Load(c.filePath)
	switch {
	case err == nil && c.file.UnclearHistory != nil:
		c.fault("file", c.file.UnclearHistory.Error(), "") // The message has the remedy.
	case err == nil && isEmptyFile(c.filePath):
		c.fault("file", c.filePath+" is empty, as after a command that failed to write it",
			"write it again, or remove it to make this node a cluster of one")
	case err == nil:
		c.ok("file", c.filePath)
	case errors.Is(err, fs.ErrNotExist) && given == "":
		c.file = config.Default()
		c.ok("file", "there is no "+c.filePath+", so this node is a cluster of one")
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w; correct the path, or write a file with `skerry init` or `skerry import`", err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; run this with sudo", err)
	default:
		return err
	}
	return nil
}

func isEmptyFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() == 0
}

func (c *checker) checkNode(ctx context.Context) {
	if err := config.CheckName(c.nodeName); err != nil {
		c.fault("name", err.Error(), "change the host name, or give the daemon --name")
	}
	settings := c.file.Settings.Node(c.nodeName)
	c.checkDaemon(ctx) // It comes first, since it sets ownNode and joinedNodes for the others.
	c.checkNodeLists()
	c.checkHardware(settings)
	c.checkPaths(settings)
	c.checkLogind(ctx)
	c.checkUsersAndGroups(ctx)
	c.checkMail()
	c.checkStateDir()
	c.checkCgroups()
	c.checkNetwork()
	c.checkPorts()
	c.checkHostNames(ctx)
	c.checkPeers(ctx)
	c.checkClock()
	c.checkSlurmCommands()
}

func (c *checker) isClusterOfOne() bool { return c.file.Local.Secret == nil }

// checkNodeLists finds the lists of nodes in the file that match no node, as after a typo.
// It needs to know all nodes, and so a cluster that answers or a cluster of one.
func (c *checker) checkNodeLists() {
	nodes := c.joinedNodes
	if c.isClusterOfOne() {
		nodes = []string{c.nodeName}
	}
	if len(nodes) == 0 {
		return
	}
	for _, what := range c.file.Settings.Unmatched(nodes) {
		c.warn("names", what, "correct the names in the file, or start skerry on those nodes")
	}
}

func (c *checker) ok(subject, what string) { c.print("ok", subject, what, "") }

func (c *checker) warn(subject, what, remedy string) { c.print("warning", subject, what, remedy) }

func (c *checker) fault(subject, what, remedy string) {
	c.faults++
	c.print("FAULT", subject, what, remedy)
}

// print writes a verdict in three columns, with the remedy beneath the third.
func (c *checker) print(verdict, subject, what, remedy string) {
	const columns = "%-7s  %-8s  %s\n"
	fmt.Fprintf(c.output, columns, verdict, subject, job.Printable(what))
	if remedy != "" {
		fmt.Fprintf(c.output, columns, "", "", job.Printable("remedy: "+remedy))
	}
}
