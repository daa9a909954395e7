// Skerry is a workload manager for small clusters. This one binary is its daemon and all of its commands.
package main

import (
	"os"
	"path/filepath"

	"skerry/cli"
	"skerry/launch"
)

func main() {
	name, args := filepath.Base(os.Args[0]), os.Args[1:]
	if name == launch.SupervisorName {
		os.Exit(launch.Supervise(args))
	}
	os.Exit(cli.Run(name, args))
}
