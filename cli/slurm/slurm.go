package slurm

import (
	"fmt"
	"strings"
	"time"

	"skerry/cli/slurm/accounting"
	"skerry/cli/slurm/command"
	"skerry/cli/slurm/control"
	"skerry/cli/slurm/parse"
	"skerry/cli/slurm/queue"
	"skerry/cli/slurm/submit"
)

// commands lists every command, in the order of the manual.
func commands() []command.Command { return append(slurmCommands(), pbsCommands()...) }

func pbsCommands() []command.Command {
	return []command.Command{submit.Qsub(), queue.Qstat(), control.Qdel()}
}

func slurmCommands() []command.Command {
	return []command.Command{
		submit.Sbatch(),
		submit.Srun(),
		submit.Salloc(),
		submit.Sattach(),
		control.Sbcast(),
		queue.Squeue(),
		queue.Sinfo(),
		accounting.Sacct(),
		accounting.Sstat(),
		control.Scancel(),
		control.Scontrol(),
		accounting.Sacctmgr(),
		queue.Sprio(),
		accounting.Sshare(),
		accounting.Sreport(),
		accounting.Seff(),
		queue.Sdiag(),
	}
}

// Names lists the commands, which are Slurm's and then PBS's.
func Names() []string { return namesOf(commands()) }

// SlurmNames leaves out PBS's commands, whose names are never taken from a site that has its own.
func SlurmNames() []string { return namesOf(slurmCommands()) }

func namesOf(commands []command.Command) []string {
	var names []string
	for _, c := range commands {
		names = append(names, c.Name)
	}
	return names
}

// Run carries out the named command with the arguments after its name, and returns its exit status.
func Run(name string, args []string) int {
	inv := command.FromProcess(name, args)
	for _, c := range commands() {
		if c.Name == name {
			return c.Main(inv)
		}
	}
	inv.PrintError(fmt.Errorf("no such command; there are %s", strings.Join(Names(), ", ")))
	return 1
}

// RunShell carries out `skerry shell`, which reads its options as srun does, and returns its exit status.
func RunShell(args []string) int {
	shell := submit.Shell()
	return shell.Main(command.FromProcess(shell.Name, args))
}

// Rerun carries out `skerry rerun`, which takes sbatch's options, and returns its exit status.
func Rerun(args []string) int {
	rerun := submit.Rerun()
	return rerun.Main(command.FromProcess(rerun.Name, args))
}

// Manual describes one command, for man pages and shell completions.
type Manual = command.Manual

// Manuals describes every command, in the order of [Names].
func Manuals() []Manual {
	var manuals []Manual
	for _, c := range commands() {
		manuals = append(manuals, c.Manual())
	}
	return manuals
}

// ParseTime reads a time as Slurm's commands do, so that skerry's own commands take the same forms.
// A time of day alone is the next such time or, with past, today's.
func ParseTime(text string, now time.Time, past bool) (time.Time, error) {
	if past {
		return parse.PastTime(now)(text)
	}
	return parse.FutureTime(now)(text)
}
