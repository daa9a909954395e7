// Skerry is a workload manager for small clusters. This one binary is its daemon and all of its commands.
package main

import (
	"os"
	"path/filepath"

	"skerry/cli"
	"skerry/cli/slurm"
	"skerry/launch"
	"skerry/launch/container"
	"skerry/launch/supervisor"
	"skerry/node/api"
	"skerry/node/logs"
)

// main goes by the name that the binary was started under. The daemon starts its helper processes that way,
// and links such as sbatch and srun lead here too.
func main() {
	name := filepath.Base(os.Args[0])
	args := os.Args[1:]
	switch name {
	case launch.SupervisorName:
		os.Exit(supervisor.Main(args, supervisor.Options{Relay: new(launch.Relay)}))
	case container.HelperName:
		options := container.Options{Commands: append(slurm.Names(), "skerry"), Socket: api.Local().Socket}
		os.Exit(container.Main(args, options))
	case logs.ReaderName:
		os.Exit(logs.Read(args))
	}
	os.Exit(cli.Run(name, args))
}
