package slurm

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"skerry/cli/slurm/option"
	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// control is one run of scontrol.
type control struct {
	*call
	clusters                []string
	oneLine, details, quiet bool
}

func scontrolOptions() option.Table[control] {
	return append(queryOptions("-h --help", func(s *control) *[]string { return &s.clusters }),
		option.Flag("-o --oneliner", "Print each record on one line.", func(s *control) *bool { return &s.oneLine }),
		option.Flag("-d --details", "Add a job's CPU and GPU ids, and a node's GPUs in use.", func(s *control) *bool { return &s.details }),
		option.Flag("-Q --quiet", "Do not report success.", func(s *control) *bool { return &s.quiet }),
		option.Ignore[control]("-a --all", "No partition is hidden."),
		option.Ignore[control]("--hide", "No partition is hidden."),
		option.Ignore[control]("-F --future", "A node is listed once it has joined."),
		option.Refuse[control]("-u --uid=USER", "a call is made as the user who runs the command; use sudo -u"),
	)
}

func scontrolDetails() string {
	return `Commands; with none, they are read from standard input:
  show job|step|node|partition|reservation [NAME]
  show config|topology|licenses
  show hostnames|hostlist|hostlistsorted [HOSTS]
  hold|uhold|release|requeue|requeuehold|suspend|resume JOBS   (or Name=NAME)
  update JobId=JOBS KEY=VALUE...
  update NodeName=HOSTS State=DRAIN|DOWN|RESUME [Reason=TEXT] [GPU=IDS]
  create|update reservation KEY=VALUE...
  delete ReservationName=NAME | NodeName=HOSTS
  write batch_script JOB [FILE|-]
  wait_job JOB
  top JOBS   (for admins)
  completing | ping | reconfigure | version
Refused, as is any other command:
  listpids | pidinfo | notify | reboot | shutdown
Keys of a job:
` + wrap("  ", keyNames(jobKeys())) + "Keys of a reservation:\n" + wrap("  ", keyNames(reservationKeys()))
}

// missingCommands are those of Slurm's that scripts use, each with what to do instead.
func missingCommands() []keyword[string] {
	return []keyword[string]{
		{"listpids", 1, "/proc/PID/cgroup names a process's job and step, and sstat has their totals"},
		{"pidinfo", 3, "/proc/PID/cgroup names a process's job and step"},
		{"notify", 3, "signal the job with scancel --signal, or leave a remark with scontrol update JobId=JOB Comment=TEXT"},
		{"reboot", 3, "drain the node with scontrol update NodeName=HOSTS State=DRAIN Reason=TEXT, reboot it, then set State=RESUME"},
		{"shutdown", 8, "run systemctl stop skerry on the node; its jobs keep running"},
	}
}

func scontrol(c *call) error {
	s := &control{call: c}
	words, err := readOptions(c, scontrolOptions(), s)
	if err == nil {
		_, err = c.checkClusters(s.clusters)
	}
	switch {
	case err != nil:
		return err
	case len(words) > 0:
		return s.do(words)
	}
	return s.converse()
}

// converse carries out a command from each line of the input. It fails if any of them did.
func (s *control) converse() (status error) {
	lines := bufio.NewScanner(s.stdin)
	for {
		if s.watched && s.stdin == os.Stdin && term.IsTerminal(int(os.Stdin.Fd())) {
			fmt.Fprint(s.out, "scontrol: ")
		}
		if err := s.out.Flush(); err != nil || !lines.Scan() {
			return cmp.Or(err, lines.Err(), status)
		}
		words, err := splitWords(lines.Text())
		s.now = time.Now()
		switch {
		case len(words) > 0 && (words[0] == "quit" || words[0] == "exit"):
			return status
		case len(words) > 0:
			err = s.do(words)
		}
		if _, said := errors.AsType[exitStatus](err); err != nil && !said {
			s.complain(err)
		}
		if err != nil {
			status = exitStatus(1)
		}
	}
}

type action = keyword[func(args []string) error]

func (s *control) do(words []string) error {
	verb := func(word string, least int, v api.Verb) action {
		return action{word, least, func(args []string) error { return s.control(v, args) }}
	}
	run, found := findKeyword(words[0], []action{
		{"show", 3, s.show}, {"update", 1, s.update}, {"create", 2, s.create}, {"delete", 3, s.delete}, {"write", 2, s.write},
		verb("hold", 4, api.Hold), verb("uhold", 2, api.UserHold), verb("holdu", 5, api.UserHold), verb("release", 3, api.Unhold),
		verb("requeue", 3, api.Requeue), verb("requeuehold", 8, api.RequeueHold), verb("suspend", 2, api.Suspend), verb("resume", 3, api.Resume),
		{"top", 3, s.top}, {"completing", 3, s.completing},
		{"ping", 3, s.ping}, {"reconfigure", 3, s.reconfigure}, {"wait_job", 2, s.waitJob},
		{"version", 4, func([]string) error { return s.print(versionLine) }},
		{"help", 2, func([]string) error { return s.print(scontrolDetails()) }},
	})
	if missing, known := findKeyword(words[0], missingCommands()); !found && known {
		return fmt.Errorf("%s is not supported: %s", words[0], missing)
	} else if !found {
		return fmt.Errorf("the command %.40q is not supported; --help lists those that are", words[0])
	}
	return run(words[1:])
}

func (s *control) print(text string) error {
	_, err := s.out.WriteString(text)
	return err
}

func (s *control) announce(text string) error {
	if s.quiet {
		return nil
	}
	return s.print(job.Printable(text) + "\n")
}

func (s *control) control(verb api.Verb, args []string) error {
	order := api.JobControl{Verb: verb}
	for _, arg := range args {
		key, value, keyed := strings.Cut(arg, "=")
		key = strings.ToLower(key)
		switch {
		case keyed && (key == "name" || key == "jobname"):
			order.Filter.Names = append(order.Filter.Names, value)
			continue
		case keyed && (key == "job" || key == "jobid"):
			arg = value
		}
		refs, err := job.ParseRefs(arg)
		if err != nil {
			return err
		}
		order.Filter.Refs = append(order.Filter.Refs, refs...)
	}
	if len(order.Filter.Refs)+len(order.Filter.Names) == 0 {
		return fmt.Errorf("%s needs job ids, as in: scontrol %s 42", verb, verb)
	}
	s.narrowToOwnElement(order.Filter.Refs, strings.Join(args, ","))
	s.outliveOwnJob()
	changed, err := api.Control.Do(s.ctx, s.client, order)
	if err != nil {
		return inSlurmsWords(err)
	}
	return s.reportFailures(changed)
}

func (s *control) top(args []string) error {
	if len(args) == 0 {
		return errors.New("top needs job ids, as in: scontrol top 42")
	}
	return s.updateJobs([]string{"JobId=" + strings.Join(args, ","), "Priority=TOP"})
}

func (s *control) completing([]string) error {
	rows, _, err := s.rowsFor("", api.JobFilter{States: []job.State{job.Completing}})
	for _, row := range rows {
		held := slices.DeleteFunc(slices.Clone(row.Allocation), func(share job.NodeAlloc) bool { return share.Released })
		fmt.Fprintf(s.out, "JobId=%d EndTime=%s CompletingTime=%s Nodes(COMPLETING)=%s\n",
			row.ID, row.moment(row.Ended, "Unknown"), clock(max(0, row.now.Sub(row.Ended))), topology.Compress(held.Nodes()))
	}
	return err
}

// pingTimeout is long enough for an election.
const pingTimeout = 4 * time.Second

func (s *control) ping([]string) error {
	silence := api.Errorf(api.Unreachable, "no answer came in %s; `skerry status` says more", pingTimeout)
	ctx, cancel := context.WithTimeoutCause(s.ctx, pingTimeout, silence)
	defer cancel()
	members, err := api.Members.Do(ctx, s.client, api.None{})
	self := cmp.Or(members.Self, "localhost")
	if err == nil && members.Leader == "" {
		err = errors.New(cmp.Or(members.Waiting, "the cluster has no leader"))
	}
	if err == nil {
		// The daemon only remembers who led. A query that matches nothing shows that a leader answers now.
		_, err = api.Jobs.Do(ctx, s.client, api.JobFilter{Refs: []job.Ref{{}}, Brief: true})
	}
	if err == nil {
		members, err = api.Members.Do(ctx, s.client, api.None{}) // Another may have taken over meanwhile.
	}
	if err != nil {
		fmt.Fprintf(s.out, "Slurmctld(primary) at %s is DOWN\n", self)
		return contactError(err)
	}
	return s.print("Slurmctld(primary) at " + cmp.Or(members.Leader, self) + " is UP\n")
}

func (s *control) reconfigure([]string) error {
	changes, err := api.Reload.Do(s.ctx, s.client, api.None{})
	for _, change := range changes {
		s.hint("%s", change)
	}
	return contactError(err)
}

func (s *control) waitJob(args []string) error {
	ref, err := job.ParseRef(strings.Join(args, " "))
	if err == nil {
		_, err = api.Await.Do(s.ctx, s.client, api.Awaited{Job: ref.ID, Until: api.Started})
	}
	return inSlurmsWords(err)
}

func (s *control) write(args []string) error {
	if len(args) < 2 || len(args) > 3 || !strings.HasPrefix("batch_script", strings.ToLower(args[0])) {
		return errors.New("the one thing to write is: batch_script JOB [FILE|-]")
	}
	ref, err := job.ParseRef(args[1])
	if err != nil {
		return err
	}
	script, err := api.Script.Do(s.ctx, s.client, ref)
	if err != nil {
		return inSlurmsWords(err)
	}
	path := slices.Concat(args, []string{"slurm-" + ref.String() + ".sh"})[2]
	if path == "-" {
		return s.print(script)
	}
	if err := writeScript(path, script); err != nil {
		return err
	}
	return s.announce(fmt.Sprintf("batch script for job %s written to %s", ref, path))
}
