// Skerry is a workload manager for small clusters. This one binary is its daemon and all of its commands.
package main

import (
	"os"
	"path/filepath"

	"skerry/cli"
	"skerry/launch"
	"skerry/node"
)

func main() {
	name := filepath.Base(os.Args[0])
	args := os.Args[1:]
	switch name {
	case launch.SupervisorName:
		os.Exit(launch.Supervise(args))
	case node.ReaderName:
		os.Exit(node.Read(args))
	}
	os.Exit(cli.Run(name, args))
}
