// Skerry is a workload manager for small clusters. This one binary is its daemon and all of its commands.
package main

import (
	"os"
	"path/filepath"

	"skerry/cli"
	"skerry/launch"
	"skerry/launch/supervisor"
	"skerry/node/logs"
)

// main goes by the name that the binary was started under. The daemon starts its two helper processes that way,
// and links such as sbatch and srun lead here too.
func main() {
	name := filepath.Base(os.Args[0])
	args := os.Args[1:]
	switch name {
	case launch.SupervisorName:
		os.Exit(supervisor.Main(args, supervisor.Options{Relay: new(launch.Relay)}))
	case logs.ReaderName:
		os.Exit(logs.Read(args))
	}
	os.Exit(cli.Run(name, args))
}
