// Package shape decides what cluster a sandbox is: the names of its nodes, and the config file that they share.
//
// The plain sandbox is treated as the model of an empty file. With --config, the file is a cluster's own, in skerry's
// form or Slurm's (source.go). Its nodes are sorted into kinds (nodes.go), of which some are kept (choose.go), and its
// keys pass through a list of those that are safe in a sandbox (keys.go). file.go then puts the new file together.
//
// # What must hold
//
//   - A production file is harmless. No key reaches the sandbox unless keys.go says so, no file that it names is read
//     but Slurm's includes, and no note shows the value of a key that was left out.
//   - The shape does not depend on the machine or the user, so no size is left to detection and every GPU is pretend.
//   - Whatever differs from the file is in the notes.
package shape

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v3"
)

const (
	// MaxNodes keeps a slip of the finger from filling the machine, since each node takes about 25 MB.
	MaxNodes = 250
	maxCPUs  = 4096
	maxGPUs  = 64

	defaultNodes    = 4
	defaultCPUs     = 8
	megabytesPerCPU = 2000
)

// Request is what the user asked for. A field that is zero has its default.
type Request struct {
	// Nodes is how many nodes to make or, of a file that names some, how many to keep at most.
	Nodes int
	// CPUs and GPUs are for each node of which the file does not say.
	CPUs int
	GPUs int
	// Config is the path of a skerry file or a slurm.conf.
	Config string
}

// Flags returns the options that [FromFlags] reads.
func Flags() []cli.Flag {
	return []cli.Flag{
		&cli.IntFlag{
			Name:  "nodes",
			Value: defaultNodes,
			Usage: fmt.Sprintf("how many nodes; with --config, how many to keep in place of about %d", usuallyKept),
		},
		&cli.IntFlag{
			Name:  "cpus",
			Value: defaultCPUs,
			Usage: fmt.Sprintf("CPUs on each node, with %d MB for each", megabytesPerCPU),
		},
		&cli.IntFlag{Name: "gpus", Usage: "pretend GPUs on each node"},
		&cli.StringFlag{
			Name:      "config",
			Usage:     "take the nodes and partitions from `FILE`, which is a skerry file or a slurm.conf",
			TakesFile: true,
		},
	}
}

// FromFlags works out the shape that a command's options ask for.
func FromFlags(cmd *cli.Command) (*Shape, error) {
	request := Request{CPUs: cmd.Int("cpus"), GPUs: cmd.Int("gpus"), Config: cmd.String("config")}
	if cmd.IsSet("nodes") {
		request.Nodes = cmd.Int("nodes")
	}
	if cmd.Int("nodes") == 0 || request.CPUs == 0 {
		return nil, errOutOfRange
	}
	if cmd.IsSet("config") && request.Config == "" {
		return nil, errNoFile
	}
	return New(request)
}

var (
	errOutOfRange = fmt.Errorf("--nodes takes 1 to %d, --cpus 1 to %d, and --gpus 0 to %d", MaxNodes, maxCPUs, maxGPUs)
	errNoFile     = errors.New("--config is empty; name a skerry file or a slurm.conf")
)

func (r Request) isInRange() bool {
	return 0 <= r.Nodes && r.Nodes <= MaxNodes && 0 <= r.CPUs && r.CPUs <= maxCPUs && 0 <= r.GPUs && r.GPUs <= maxGPUs
}

// Shape is the cluster that a sandbox is.
type Shape struct {
	// Nodes has the nodes' names. The user's commands belong on the first, which is a login node if there is one.
	Nodes []string
	// Tables is the config file, less what differs from one start to the next. See [Shape.ConfigFile].
	Tables string
	// Notes tell the user, in a line each, how the sandbox differs from their file.
	Notes []string
}

// New works out the shape that a request asks for.
func New(request Request) (*Shape, error) {
	if !request.isInRange() {
		return nil, errOutOfRange
	}
	file, err := readSource(request.Config)
	if err != nil {
		return nil, err
	}
	return model(file, request)
}

// Site is what a sandbox has in place of the keys that tie a file to real machines.
type Site struct {
	// Cluster is the cluster's name.
	Cluster string
	// Secret and Peers are empty for a sandbox of one node.
	Secret string
	Peers  []string
	// Scratch is the directory in which jobs get their $SLURM_TMPDIR.
	Scratch string
	// Web is the address of the web page, or empty for none.
	Web string
}

// ConfigFile returns the text of the config file of a sandbox of this shape.
func (s *Shape) ConfigFile(site Site) string {
	top := table{"cluster": site.Cluster, "pretend_hardware": true}
	if len(site.Peers) > 0 {
		top["secret"] = site.Secret
		top["peers"] = site.Peers
	}
	lastTables := table{"nodes": []table{{"scratch": site.Scratch}}}
	if site.Web != "" {
		lastTables["web"] = table{"listen": site.Web, "sign_in": true}
	}
	return strings.Join([]string{encode(top), s.Tables, encode(lastTables)}, "\n")
}
