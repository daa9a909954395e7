package daemon

// This file stands between the socket and the daemon's own handler.

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"skerry/cli/sandbox/home"
	"skerry/cli/slurm"
	"skerry/cli/slurm/query"
	"skerry/internal/wire"
	"skerry/node"
	"skerry/node/api"
	"skerry/node/socket"
)

// commitAllowance is added to a start's delay, which is to count from when the job is in the queue.
const commitAllowance = 50 * time.Millisecond

type handler struct {
	node.Parts
	next     socket.Handler
	home     home.Home
	record   *home.Record
	launcher *launcher
}

func (h *handler) handle(ctx context.Context, call *socket.Call) {
	switch {
	case strings.HasPrefix(call.Op, callPrefix):
		h.answerManager(ctx, call)
	case h.home.HasOutage() && needsController(commandOf(call), call.Op):
		call.Refuse(api.Errorf(api.Unreachable, query.NoController))
	case call.Op == string(api.Submit) && h.record.StartDelay > 0:
		call.Body = withDelay(call.Body, time.Now().Add(h.record.StartDelay+commitAllowance))
		h.next(ctx, call)
	case call.Op == string(api.History) && h.record.AccountingLag > 0 && lags(commandOf(call)):
		h.answerWithLag(ctx, call, time.Now().Add(-h.record.AccountingLag))
	default:
		h.next(ctx, call)
	}
}

// commandOf names the command that makes a call, such as "sacct" or "status". It is empty if that is not known.
func commandOf(call *socket.Call) string {
	if call.IsFromWeb() {
		return ""
	}
	commandLine, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", call.PID))
	program, args, _ := strings.Cut(string(commandLine), "\x00")
	if name := filepath.Base(program); slices.Contains(slurm.Names(), name) {
		return name
	}
	subcommand, _, _ := strings.Cut(args, "\x00")
	return subcommand
}

// isAccounting reports whether Slurm's command of this name talks only to slurmdbd.
func isAccounting(command string) bool {
	return slices.Contains([]string{"sacct", "sacctmgr", "sreport", "seff"}, command)
}

// lags spares skerry's own commands, which join history to what the queue has now.
func lags(command string) bool { return isAccounting(command) || command == "" }

// needsController reports whether an outage refuses a call. It lets through all that a job needs once it is queued.
func needsController(command, op string) bool {
	switch {
	case op == string(api.Submit):
		return true
	case op == string(api.Await), op == string(api.Members): // The second needs no leader on a real cluster either.
		return false
	}
	staysWithJob := command == "srun" || command == "salloc"
	looksAfterSandbox := command == "sandbox" || command == "debug"
	return !staysWithJob && !isAccounting(command) && !looksAfterSandbox
}

// withDelay returns a submission that may not begin before a time. It leaves one that it cannot read to the leader.
func withDelay(body wire.Raw, begin time.Time) wire.Raw {
	var submission api.Submission
	if err := wire.Unmarshal(body, &submission); err != nil || submission.Request.Begin.After(begin) {
		return body
	}
	submission.Request.Begin = begin
	return wire.Marshal(submission)
}
