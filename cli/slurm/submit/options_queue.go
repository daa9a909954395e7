package submit

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/job"
)

// queueOptions name a job, and say when and for how long it may run.
func (o *submitOptions) queueOptions() option.Table {
	request := &o.request
	return option.Table{
		option.Text("-J --job-name=NAME $*_JOB_NAME", &request.Name,
			"The name shown in listings."),
		option.Text("-D --chdir=DIR --workdir", &request.WorkDir,
			"The directory to run in."),
		option.Parsed("-t --time=TIME $*_TIMELIMIT", &request.TimeLimit, parse.TimeLimit,
			"Time limit: minutes, MM:SS, HH:MM:SS, D-HH or D-HH:MM:SS, rounded up to a minute."),
		option.Parsed("--time-min=TIME", &request.TimeMin, parse.UnlimitedAsZero(parse.TimeLimit),
			"The limit may be cut to this if the job then starts sooner."),
		option.Parsed("--cpu-time=TIME $*_CPU_TIME", &request.CPUTime, parse.UnlimitedAsZero(job.ParseDuration),
			"Limit on the whole job's CPU time, not rounded. This option is skerry's own."),
		option.Parsed("-b --begin=WHEN", &request.Begin, parse.FutureTime(o.now),
			"Start no sooner than this, such as 16:00, now+1hour or 2026-01-31T09:00."),
		option.Parsed("--deadline=WHEN", &request.Deadline, parse.FutureTime(o.now),
			"Give up if the job cannot end by then."),
		option.Parsed("--signal=[B:]SIGNAL[@SECONDS] $*_SIGNAL", &request.Warning, parseWarning,
			"Signal the steps, or with B: the script, this long before the time limit (default 60)."),
		option.Parsed("-d --dependency=LIST", &request.Dependency,
			withPhrase(job.InvalidDependency, job.ParseDependency),
			"Wait for other jobs: after, afterany, afterok, afternotok or aftercorr with ids, or singleton; "+
				"joined by , (all) or ? (any)."),
		option.Flag("-H --hold", &request.Hold,
			"Wait until scontrol release."),
		option.Parsed("--nice[=N]", &request.Nice, parse.WithDefault("100", parse.Integer),
			"Lower the job's priority by N (default 100)."),
	}
}

// parseWarning reads the value of --signal. Slurm's flag R, which concerns reservations, is accepted and ignored.
func parseWarning(text string) (*job.Warning, error) {
	warning := &job.Warning{Before: time.Minute}
	if flags, rest, hasFlags := strings.Cut(text, ":"); hasFlags {
		flags = strings.ToUpper(flags)
		if strings.Trim(flags, "BR") != "" {
			return nil, fmt.Errorf("%.40q is not B or R; write the signal like B:USR1@60", flags)
		}
		warning.Batch = strings.Contains(flags, "B")
		text = rest
	}
	signalName, digits, hasTime := strings.Cut(text, "@")
	if hasTime {
		seconds, err := strconv.ParseUint(digits, 10, 16)
		if err != nil {
			return nil, fmt.Errorf("%.40q is not a number of seconds up to 65535", digits)
		}
		warning.Before = time.Duration(seconds) * time.Second
	}
	var err error
	warning.Signal, err = parse.Signal(signalName)
	return warning, err
}

// reportingOptions say what is recorded of a job, and who is told what about it.
func (o *submitOptions) reportingOptions() option.Table {
	request := &o.request
	return option.Table{
		option.Text("-A --account=NAME $*_ACCOUNT", &request.Account,
			"A label for accounting; any name is accepted."),
		option.Text("-q --qos=NAME $*_QOS", &request.QOS,
			"A label that is recorded; any name is accepted."),
		option.Text("--wckey=NAME $*_WCKEY", &request.WCKey,
			"A label that is recorded."),
		option.Text("--comment=TEXT", &request.Comment,
			"A remark that is recorded."),
		option.Func("--mail-type=EVENTS", o.addMailTypes,
			"Send mail on "+parse.MailTypeNames+". STAGE_OUT has no effect."),
		option.Text("--mail-user=ADDRESS", &request.MailUser,
			"Who gets the mail; by default, you. A webhook's URL gets posts instead, by default at the end."),
		option.Flag("-Q --quiet", &o.common.Quiet,
			"Print only errors and warnings."),
		option.Flag("-v --verbose", &o.common.Verbose,
			"List the options in force, and say more about what happens."),
	}
}

// addMailTypes adds to the types that earlier settings gave, except that NONE clears them.
func (o *submitOptions) addMailTypes(text string) error {
	o.hasMailType = true
	if strings.EqualFold(text, "NONE") {
		o.request.MailTypes = nil
	}
	added, err := parse.MailTypes(text)
	o.request.MailTypes = parse.Distinct(append(o.request.MailTypes, added...))
	return err
}
