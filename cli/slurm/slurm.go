// Package slurm is Slurm's commands: their options, input variables, layouts and exit codes.
//
// [Run] is the way in. The commands print what Slurm prints, because programs
// parse it; advice for people goes only to a terminal. Each has one table of
// options, from which its parser, its --help and its manual page all come.
package slurm

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"skerry/cli/slurm/option"
	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// slurmVersion is the release whose behaviour launchers should assume.
const slurmVersion = "24.05.8"

const versionLine = "slurm " + slurmVersion + " (skerry)\n"

// Manual describes one command, for man pages and shell completions.
type Manual struct {
	Name     string
	Summary  string // A phrase with no full stop.
	Operands string // What follows the options on a command line.
	Details  string // Further lines of plain text; may be empty.
	Options  []option.Description
}

type command struct {
	name, summary, operands string
	details                 func() string
	options                 func() []option.Description
	run                     func(*call) error
}

func describe[T any](table func() option.Table[T]) func() []option.Description {
	return func() []option.Description { return table().Describe() }
}

func commands() []command {
	return []command{
		{"sbatch", "submit a batch script", "[SCRIPT [ARGUMENT...]]", sbatchDetails, describe(sbatchOptions), sbatch},
		{"srun", "run tasks in parallel, in a job or in a new one", "PROGRAM [ARGUMENT...]", nil, describe(srunOptions), srun},
		{"salloc", "run a command or a shell that holds an allocation", "[COMMAND [ARGUMENT...]]", nil, describe(sallocOptions), salloc},
		{"sbcast", "copy a file to each node of a job", "FILE DESTINATION", nil, describe(sbcastOptions), sbcast},
		{"squeue", "list waiting and running jobs", "", squeueDetails, describe(squeueOptions), squeue},
		{"sinfo", "list partitions and nodes", "", sinfoDetails, describe(sinfoOptions), sinfo},
		{"sacct", "list past and present jobs with their steps", "", sacctDetails, describe(sacctOptions), sacct},
		{"sstat", "show what running steps use", "", sstatDetails, describe(sstatOptions), sstat},
		{"scancel", "cancel or signal jobs and steps", "[JOB[_INDEX][.STEP]...]", nil, describe(scancelOptions), scancel},
		{"scontrol", "show and change jobs, nodes and reservations", "[COMMAND]", scontrolDetails, describe(scontrolOptions), scontrol},
		{"sacctmgr", "list users, limits and the cluster as Slurm's accounting does", "show ENTITY [NAME] [format=FIELDS]", sacctmgrDetails, describe(sacctmgrOptions), sacctmgr},
		{"sprio", "list waiting jobs with their priorities", "", sprioDetails, describe(sprioOptions), sprio},
		{"sshare", "list each user's recent usage", "", sshareDetails, describe(sshareOptions), sshare},
		{"sreport", "sum up the cluster's use over a period", "cluster REPORT [start=WHEN] [end=WHEN]", sreportDetails, describe(sreportOptions), sreport},
		{"seff", "say how well a job used its CPUs and memory", "JOB", nil, describe(seffOptions), seff},
	}
}

// Names lists the commands.
func Names() []string {
	var names []string
	for _, c := range commands() {
		names = append(names, c.name)
	}
	return names
}

// Manuals describes every command, in the order of Names.
func Manuals() []Manual {
	var manuals []Manual
	for _, c := range commands() {
		manuals = append(manuals, c.manual())
	}
	return manuals
}

func (c command) manual() Manual {
	m := Manual{Name: c.name, Summary: c.summary, Operands: c.operands, Options: c.options()}
	if c.details != nil {
		m.Details = c.details()
	}
	return m
}

// Run carries out the named command with the arguments after its name, and returns its exit status.
func Run(name string, args []string) int {
	c := &call{
		ctx: context.Background(), name: name, args: args, client: api.Local(),
		environ: os.Environ(), login: loginEnvironment, uid: uint32(os.Getuid()), now: time.Now(),
		stdin: os.Stdin, out: bufio.NewWriterSize(os.Stdout, 64<<10), stderr: os.Stderr,
		watched: term.IsTerminal(int(os.Stderr.Fd())),
	}
	return c.run()
}

// call is one run of a command, with all that it takes from its process.
type call struct {
	ctx     context.Context
	name    string
	args    []string
	client  api.Client
	environ []string
	login   func(*call) ([]string, error) // Finds the variables of the caller's login shell.
	uid     uint32
	now     time.Time
	stdin   io.Reader
	out     *bufio.Writer
	stderr  io.Writer
	watched bool // A person reads stderr.
}

// exitStatus ends a command that has said all there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// bareError is printed without the command's name, for clients that match it from the start of the line.
type bareError string

func (e bareError) Error() string { return string(e) }

// request is what an option such as --help asks for in place of the command's work.
type request string

const (
	wantHelp    request = "help"
	wantVersion request = "version"
)

func (r request) Error() string { return string(r) }

func (c *call) run() int {
	all := commands()
	at := slices.IndexFunc(all, func(known command) bool { return known.name == c.name })
	if at < 0 {
		c.complain(fmt.Errorf("no such command; there are %s", strings.Join(Names(), ", ")))
		return 1
	}
	err := all[at].run(c)
	switch {
	case errors.Is(err, wantHelp):
		_, err = c.out.WriteString(all[at].manual().help())
	case errors.Is(err, wantVersion):
		_, err = c.out.WriteString(versionLine)
	}
	if errFlush := c.out.Flush(); err == nil {
		err = errFlush
	}
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	c.complain(err)
	return 1
}

func (c *call) complain(err error) {
	if bare, ok := errors.AsType[bareError](err); ok {
		fmt.Fprintln(c.stderr, job.Printable(string(bare)))
		return
	}
	c.say("error: %v", err)
}

func (c *call) say(format string, args ...any) {
	fmt.Fprintf(c.stderr, "%s: %s\n", c.name, job.Printable(fmt.Sprintf(format, args...)))
}

// hint speaks only to a person: some clients parse stderr along with stdout.
func (c *call) hint(format string, args ...any) {
	if c.watched {
		c.say(format, args...)
	}
}

func (c *call) lookupEnv(name string) (string, bool) {
	for _, entry := range c.environ {
		if len(entry) > len(name) && entry[len(name)] == '=' && entry[:len(name)] == name {
			return entry[len(name)+1:], true
		}
	}
	return "", false
}

func (c *call) getenv(name string) string {
	value, _ := c.lookupEnv(name)
	return value
}

// readOptions applies a command's input variables and then its command line, and returns the operands.
func readOptions[T any](c *call, table option.Table[T], to *T) ([]string, error) {
	given, operands, err := table.Parse(c.args)
	if err != nil {
		return nil, err
	}
	// Lists add up, so a variable must yield to its option rather than go before it.
	inherited := slices.DeleteFunc(table.Environment(c.lookupEnv), func(v option.Setting[T]) bool {
		return slices.ContainsFunc(given, func(g option.Setting[T]) bool { return g.Option == v.Option })
	})
	return operands, option.Apply(to, append(inherited, given...))
}

func noOperands(operands []string) error {
	if len(operands) > 0 {
		return fmt.Errorf("unexpected argument %.40q; --help lists the options", operands[0])
	}
	return nil
}

// loadError words a failed query as Slurm does. Clients tell an outage from an empty queue by this text.
func loadError(what string, err error) error {
	if api.Is(err, api.Unreachable) {
		return bareError(fmt.Sprintf("slurm_load_%s error: %v", what, contactError(err)))
	}
	return err
}

func contactError(err error) error {
	if api.Is(err, api.Unreachable) {
		return fmt.Errorf("Unable to contact slurm controller (connect failure): %w", err)
	}
	return err
}

const errUnknownJob = bareError("slurm_load_jobs error: Invalid job id specified")

func (c *call) loadJobs(filter api.JobFilter) (api.JobList, error) {
	list, err := api.Jobs.Do(c.ctx, c.client, filter)
	return list, loadError("jobs", err)
}

func (c *call) loadCluster() (api.ClusterView, error) {
	view, err := api.Cluster.Do(c.ctx, c.client, api.None{})
	return view, loadError("node", err)
}

// checkClusters refuses a --clusters that does not take in this cluster, and returns its name if there was one.
func (c *call) checkClusters(names []string) (string, error) {
	if len(names) == 0 {
		return "", nil
	}
	members, err := api.Members.Do(c.ctx, c.client, api.None{})
	if err != nil {
		return "", loadError("jobs", err)
	}
	if !slices.ContainsFunc(names, func(n string) bool { return n == "all" || n == "-1" || strings.EqualFold(n, members.Cluster) }) {
		return "", fmt.Errorf("--clusters: no cluster is named %.40q; this one is %q", names[0], members.Cluster)
	}
	return members.Cluster, nil
}

// checkNodes refuses a misspelt name where it would otherwise do nothing in silence.
func (c *call) checkNodes(option string, names []string) error {
	if len(names) == 0 {
		return nil
	}
	cluster, err := c.loadCluster()
	if err != nil {
		return err
	}
	known := map[string]bool{}
	for i := range cluster.Nodes {
		known[cluster.Nodes[i].Name] = true
	}
	for _, name := range cluster.Settings.NamedNodes() { // These may have yet to join.
		known[name] = true
	}
	if at := slices.IndexFunc(names, func(name string) bool { return !known[topology.ShortName(name)] }); at >= 0 {
		return fmt.Errorf("%s: Invalid node name specified: there is no node %s; sinfo -N lists them", option, names[at])
	}
	return nil
}

// outliveOwnJob lets a command that may end the job it runs in get its answer, which the job's TERM can overtake.
// submitit takes a killed `scontrol requeue` for a failure.
func (c *call) outliveOwnJob() {
	if c.getenv("SLURM_JOB_ID") == "" {
		return
	}
	const grace = 5 * time.Second
	terminated, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM) // It lasts as long as the process.
	context.AfterFunc(terminated, func() { time.AfterFunc(grace, func() { os.Exit(128 + int(syscall.SIGTERM)) }) })
}

// reportFailures prints what went wrong in a call on several jobs.
func (c *call) reportFailures(changed api.Changed) error {
	for _, failure := range changed.Failures {
		c.complain(inSlurmsWords(failure))
	}
	if len(changed.Failures) > 0 {
		return exitStatus(1)
	}
	return nil
}

// inSlurmsWords adds the phrases that clients look for.
func inSlurmsWords(err error) error {
	const unknown = "Invalid job id specified"
	if api.Is(err, api.UnknownJob) && !strings.Contains(err.Error(), unknown) {
		return fmt.Errorf("%s: %w", unknown, err)
	}
	return contactError(err)
}

// repeat runs a listing once, or for ever at an interval.
func (c *call) repeat(seconds int, list func() error) error {
	for {
		if err := list(); err != nil || seconds == 0 {
			return err
		}
		fmt.Fprintln(c.out)
		if err := c.out.Flush(); err != nil {
			return err
		}
		time.Sleep(time.Duration(seconds) * time.Second)
	}
}
