package control

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/term"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
)

// Scontrol returns the command that shows and changes jobs, nodes and reservations.
func Scontrol() command.Command {
	return command.Command{
		Name:     "scontrol",
		Summary:  "show and change jobs, nodes and reservations",
		Operands: "[COMMAND]",
		Details:  scontrolDetails,
		Options:  func() option.Table { return new(scontrol).table() },
		Run:      runScontrol,
	}
}

func scontrolDetails() string {
	const subcommands = `Commands; with none, they are read from standard input:
  show job|step|node|partition|reservation [NAME]
  show config|topology|licenses
  show hostnames|hostlist|hostlistsorted [HOSTS]
  hold|uhold|release|requeue|requeuehold|suspend|resume JOBS   (or Name=NAME)
  update JobId=JOBS KEY=VALUE...
  update NodeName=HOSTS State=DRAIN|DOWN|RESUME [Reason=TEXT] [GPU=IDS]
  reboot [ASAP] [NextState=RESUME|DOWN] [Reason=TEXT] ALL|HOSTS
  cancel_reboot ALL|HOSTS
  create|update reservation KEY=VALUE...
  delete ReservationName=NAME | NodeName=HOSTS
  write batch_script JOB [FILE|-]
  wait_job JOB
  notify JOB MESSAGE
  listpids [JOB[.STEP]] | pidinfo PID   (on this node)
  top JOBS   (for admins)
  token [lifespan=SECONDS] [username=USER] [admin=yes]
  completing | ping | reconfigure | version
Refused, as is any other command:
  shutdown
`
	return subcommands +
		command.HelpList("Keys of a job", new(jobChange).keys(time.Time{}).Names()) +
		command.HelpList("Keys of a reservation", new(reservationChange).keys(time.Time{}).Names())
}

// scontrol is one use of the command, with what its options say. Each of its subcommands is a method.
type scontrol struct {
	inv      *command.Invocation
	clusters []string
	oneLiner bool
	details  bool
	quiet    bool
	json     bool
}

func (s *scontrol) table() option.Table {
	return append(command.QueryOptions("-h --help", &s.clusters).Replace(command.JSONOption(&s.json)),
		option.Flag("-o --oneliner", &s.oneLiner, "Print each record on one line."),
		option.Flag("-d --details", &s.details, "Add a job's CPU and GPU ids, and a node's GPUs in use."),
		option.Flag("-Q --quiet", &s.quiet, "Do not report success."),
		option.Ignore("-a --all", "No partition is hidden."),
		option.Ignore("--hide", "No partition is hidden."),
		option.Ignore("-F --future", "A node is listed once it has joined."),
		option.Refuse("-u --uid=USER", "a call is made as the user who runs the command; use sudo -u"),
	)
}

func runScontrol(inv *command.Invocation) error {
	s := &scontrol{inv: inv}
	words, err := inv.ReadOptions(s.table())
	if err != nil {
		return err
	}
	if _, err := query.CheckClusters(inv, s.clusters); err != nil {
		return err
	}
	if len(words) == 0 {
		return s.runLinesOfInput()
	}
	return s.runSubcommand(words)
}

// maxInputLine is as long as one argument of a command may be.
const maxInputLine = 128 << 10

// runLinesOfInput carries out a subcommand from each line of the input. It goes on after one that fails, and then
// fails in the end.
func (s *scontrol) runLinesOfInput() error {
	inv := s.inv
	wantsPrompt := inv.StderrIsTerminal && inv.Stdin == os.Stdin && term.IsTerminal(int(os.Stdin.Fd()))
	lines := bufio.NewScanner(inv.Stdin)
	lines.Buffer(nil, maxInputLine)
	var status error
	for {
		if wantsPrompt {
			fmt.Fprint(inv.Stdout, "scontrol: ")
		}
		if err := inv.Stdout.Flush(); err != nil {
			return err
		}
		if !lines.Scan() {
			break
		}
		inv.Now = time.Now() // A time such as "now+1hour" counts from when its line was typed.
		words, _, err := parse.ShellWords(lines.Text())
		if len(words) > 0 {
			if words[0] == "quit" || words[0] == "exit" {
				return status
			}
			err = s.runSubcommand(words)
		}
		if err != nil {
			status = command.ExitStatus(1)
			if _, wasPrinted := errors.AsType[command.ExitStatus](err); !wasPrinted {
				inv.PrintError(err)
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a line of input is over the limit of %d bytes; split it into several", maxInputLine)
	}
	if err := lines.Err(); err != nil {
		return err
	}
	return status
}

// subcommand carries out the words that follow its own name.
type subcommand = func(args []string) error

// runSubcommand picks a subcommand by the first word, which may be abbreviated as far as Slurm allows.
func (s *scontrol) runSubcommand(words []string) error {
	name := words[0]
	onJobs := func(verb api.Verb) subcommand {
		return func(args []string) error { return s.controlJobs(verb, args) }
	}
	unsupported := func(advice string) subcommand {
		return func([]string) error { return fmt.Errorf("%s is not supported: %s", name, advice) }
	}
	run, found := option.FindKeyword(name,
		option.Word("show", 3, s.show),
		option.Word("update", 1, s.update),
		option.Word("create", 2, s.create),
		option.Word("delete", 3, s.delete),
		option.Word("write", 2, s.writeBatchScript),
		option.Word("hold", 4, onJobs(api.Hold)),
		option.Word("uhold", 2, onJobs(api.UserHold)),
		option.Word("holdu", 5, onJobs(api.UserHold)),
		option.Word("release", 3, onJobs(api.Unhold)),
		option.Word("requeue", 3, onJobs(api.Requeue)),
		option.Word("requeuehold", 8, onJobs(api.RequeueHold)),
		option.Word("suspend", 2, onJobs(api.Suspend)),
		option.Word("resume", 3, onJobs(api.Resume)),
		option.Word("top", 3, s.top),
		option.Word("token", 3, s.token),
		option.Word("notify", 3, s.notify),
		option.Word("listpids", 1, s.listProcesses),
		option.Word("pidinfo", 3, s.describeProcess),
		option.Word("completing", 3, s.listCompleting),
		option.Word("ping", 3, s.ping),
		option.Word("reconfigure", 3, s.reconfigure),
		option.Word("reboot_nodes", 3, s.reboot),
		option.Word("cancel_reboot", 3, s.cancelReboot),
		option.Word("wait_job", 2, s.waitForJob),
		option.Word("version", 4, func([]string) error { return s.inv.Print(command.VersionLine) }),
		option.Word("help", 2, func([]string) error { return s.inv.Print(scontrolDetails()) }),

		// Scripts use this command of Slurm's, so the error says what to do instead.
		option.Word("shutdown", 8, unsupported("run systemctl stop skerry on the node; its jobs keep running")),
	)
	if !found {
		return fmt.Errorf("the command %.40q is not supported; --help lists those that are", name)
	}
	return run(words[1:])
}

// inform prints a line on standard output, unless --quiet was given.
func (s *scontrol) inform(text string) error {
	if s.quiet {
		return nil
	}
	return s.inv.Print(job.Printable(text) + "\n")
}
