// Package check is `skerry check`: whether a config file is sound, and this machine ready to be a node of it.
//
// It changes nothing, and works both before the daemon's first start and beside a running one.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"time"

	"github.com/urfave/cli/v3"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/topology"
)

// patience bounds each group of questions to the network.
const patience = 5 * time.Second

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
			&cli.StringFlag{Name: "state", DefaultText: config.DefaultStateDir, Usage: "the `DIR` for this node's data"},
			&cli.StringFlag{Name: "name", DefaultText: "the short host name", Usage: "this node's `NAME`"},
			&cli.BoolFlag{Name: "file-only", Usage: "check the file alone, on a machine that is not a node"},
		},
		Action: func(ctx context.Context, c *cli.Command) error {
			if c.NArg() > 1 || c.NArg() == 1 && c.IsSet("config") {
				return errors.New("name at most one file, as in: skerry check skerry.toml")
			}
			host, err := os.Hostname()
			if err != nil {
				return err
			}
			k := &checker{}
			given := cmp.Or(c.Args().First(), c.String("config"))
			if given == "" || !c.Bool("file-only") {
				k.findDaemon(ctx)
			}
			k.name = topology.ShortName(cmp.Or(c.String("name"), k.daemon.Self, host))
			k.state = cmp.Or(c.String("state"), k.daemon.StateDir, config.DefaultStateDir)
			if err := k.checkFile(cmp.Or(given, k.daemon.ConfigFile)); err != nil {
				return err
			}
			if !c.Bool("file-only") {
				k.checkNode(ctx)
			}
			if k.faults > 0 {
				return cli.Exit(fmt.Sprintf("faults found: %d", k.faults), 1)
			}
			return nil
		},
	}
}

type checker struct {
	name, state string
	path        string // Of the file.
	file        *config.File
	serving     bool           // This node's daemon answers,
	daemon      api.Membership // with this.
	self        *api.Node      // As the cluster sees it, if it has a leader.
	nodes       []string       // All that have joined, if it has a leader.
	faults      int
}

func (k *checker) say(verdict, subject, what, remedy string) {
	fmt.Printf("%-7s  %-8s  %s\n", verdict, subject, job.Printable(what))
	if remedy != "" {
		fmt.Printf("%19s%s\n", "", job.Printable("remedy: "+remedy))
	}
}

func (k *checker) ok(subject, what string)           { k.say("ok", subject, what, "") }
func (k *checker) warn(subject, what, remedy string) { k.say("warning", subject, what, remedy) }

func (k *checker) fault(subject, what, remedy string) {
	k.faults++
	k.say("FAULT", subject, what, remedy)
}

// checkFile's fault ends the check, since all the rest depends on the file.
func (k *checker) checkFile(given string) error {
	path := cmp.Or(given, config.DefaultPath)
	file, err := config.Load(path)
	k.path = path
	switch {
	case err == nil && file.UnclearHistory != nil:
		k.file = file
		k.fault("file", file.UnclearHistory.Error(), "")
	case err == nil:
		k.file = file
		k.ok("file", path)
	case errors.Is(err, fs.ErrNotExist) && given == "":
		k.file = config.Default()
		k.ok("file", "there is no "+path+", so this node is a cluster of one")
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w; correct the path, or write a file with `skerry init` or `skerry import`", err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; run this with sudo", err)
	default:
		return err
	}
	return nil
}

func (k *checker) checkNode(ctx context.Context) {
	if err := config.CheckName(k.name); err != nil {
		k.fault("name", err.Error(), "change the host name, or give the daemon --name")
	}
	k.askDaemon(ctx)
	k.checkTables()
	settings := k.file.Settings.Node(k.name)
	k.checkHardware(settings)
	k.checkPaths(settings)
	k.checkPeople(ctx)
	k.checkMail()
	k.checkState()
	k.checkCgroups()
	k.checkPorts()
	k.checkNames(ctx)
	k.checkPeers(ctx)
	k.checkClock()
	k.checkCommands()
}

// checkTables finds mistyped names of nodes. It takes a cluster that answers, or a cluster of one.
func (k *checker) checkTables() {
	nodes := k.nodes
	if k.file.Local.Secret == nil {
		nodes = []string{k.name}
	}
	if len(nodes) == 0 {
		return
	}
	for _, what := range k.file.Settings.Unmatched(nodes) {
		k.warn("names", what, "correct the names in the file, or start skerry on those nodes")
	}
}

func (k *checker) findDaemon(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	client := api.Local()
	if _, err := os.Stat(client.Socket); err != nil {
		return
	}
	members, err := api.Members.Do(ctx, client, api.None{})
	k.daemon = members
	k.serving = err == nil
	if errors.Is(err, context.DeadlineExceeded) && accepts(client.Socket) {
		k.fault("daemon", "it holds "+client.Socket+", but does not answer", "continue or restart it")
	}
}

// accepts tells a frozen daemon's socket from one that a dead daemon left behind.
func accepts(socket string) bool {
	conn, err := net.Dial("unix", socket)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

func (k *checker) askDaemon(ctx context.Context) {
	if !k.serving {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	view, err := api.Cluster.Do(ctx, api.Local(), api.None{})
	if err != nil {
		k.fault("daemon", "it runs, but has no leader: "+k.daemon.Waiting, "start the missing nodes; `skerry status` says more")
		return
	}
	for i := range view.Nodes {
		k.nodes = append(k.nodes, view.Nodes[i].Name)
		if view.Nodes[i].Name == k.daemon.Self {
			k.self = &view.Nodes[i]
		}
	}
	k.checkHealth()
	own := &k.file.Settings
	if os.Geteuid() != 0 && view.Settings.Digest() == view.Settings.Public().Digest() {
		own = own.Public() // Only admins are told the commands in force.
	}
	if changes := config.Differences(&view.Settings, own); len(changes) > 0 {
		k.warn("daemon", fmt.Sprintf("the file differs from the settings in force, first in: %.200s", changes[0]), k.howToReload())
	} else {
		k.ok("daemon", "it runs with these settings, and "+view.Leader+" leads")
	}
}

// checkHealth passes on what the daemon has found wrong with this node. The checks that follow may say more of it.
func (k *checker) checkHealth() {
	if k.self == nil {
		return
	}
	for _, trouble := range k.self.Problems {
		k.warn("node", trouble.What, cmp.Or(trouble.Remedy, "see `skerry status`"))
	}
	if k.self.HasOtherSickness() {
		k.warn("node", "it takes no jobs: "+k.self.Sick.Reason, "it returns by itself once that is in order")
	}
}

// howToReload minds that a reload reads the daemon's file, which need not be the one that was checked.
func (k *checker) howToReload() string {
	own := cmp.Or(k.daemon.ConfigFile, config.DefaultPath)
	checked, _ := os.Stat(k.path) // A missing file is the same as no other.
	if read, _ := os.Stat(own); k.path != own && !os.SameFile(checked, read) {
		return "if the file is right, copy it to " + own + " and run `skerry reload`"
	}
	return "if the file is right, run `skerry reload`"
}
