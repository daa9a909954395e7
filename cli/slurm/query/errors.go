package query

import (
	"fmt"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/node/api"
)

// ErrUnknownJob is Slurm's whole answer when it is asked to list a job that it does not know.
const ErrUnknownJob = command.BareError("slurm_load_jobs error: Invalid job id specified")

// NoController is Slurm's phrase for a controller that does not answer.
const NoController = "Unable to contact slurm controller (connect failure)"

// ContactError puts Slurm's phrase before the error of a cluster that cannot be reached, unless that has it already.
// It returns any other error, and nil, as it is.
func ContactError(err error) error {
	if api.Is(err, api.Unreachable) && !strings.Contains(err.Error(), NoController) {
		return fmt.Errorf("%s: %w", NoController, err)
	}
	return err
}

// JobError is ContactError for a call about a job. It also adds Slurm's phrase for a job that is unknown.
func JobError(err error) error {
	const phrase = "Invalid job id specified"
	if api.Is(err, api.UnknownJob) && !strings.Contains(err.Error(), phrase) {
		return fmt.Errorf("%s: %w", phrase, err)
	}
	return ContactError(err)
}

// LoadError is ContactError for a listing, where Slurm starts the line with the name of its own function, such as
// slurm_load_jobs, for which the noun is "jobs".
func LoadError(noun string, err error) error {
	if api.Is(err, api.Unreachable) {
		return command.BareError(fmt.Sprintf("slurm_load_%s error: %v", noun, ContactError(err)))
	}
	return err
}

// NoAnswer is for a command that has its own words and status for a controller that does not answer. If that is the
// error, it prints it after the prefix and returns the status. It returns any other error, and nil, as it is.
func NoAnswer(inv *command.Invocation, err error, prefix string, status int) error {
	if !api.Is(err, api.Unreachable) {
		return err
	}
	inv.PrintError(command.BareError(fmt.Sprintf("%s: %v", prefix, ContactError(err))))
	return command.ExitStatus(status)
}

// These are the exit statuses of PBS's commands for a job that is unknown, and for one that has ended.
const (
	PBSUnknownJob  command.ExitStatus = 153
	PBSFinishedJob command.ExitStatus = 35
)
