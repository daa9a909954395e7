package directive

// This file reads qsub's command line. Its options are those of #PBS lines, and count as one more line after the last.

import (
	"cmp"
	"slices"
	"strings"

	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/cli/slurm/userfile"
)

// Qsub is one use of qsub.
type Qsub struct {
	Interactive bool
	// ScriptArgs is the value of -F.
	ScriptArgs []string
	// Shell is the value of -S, on the command line or, after Read, in the script.
	Shell string

	args []string
	pbs  pbsTranslator
}

// Table is qsub's options, other than --help and --version.
func (q *Qsub) Table() option.Table {
	q.pbs.forQsub = true
	table := slices.DeleteFunc(q.pbs.table(), func(o option.Option) bool { return o.Name() == "-I" })
	return append(table,
		option.Flag("-I", &q.Interactive, "Start a shell in the job, as skerry shell does."),
		option.Func("-F=ARGUMENTS", q.setScriptArgs, "The script's arguments, as one word."),
		option.Ignore("-b=SECONDS", "The command waits for the cluster as sbatch does."),
		option.Ignore("-f", "No process is left in the background."),
	)
}

func (q *Qsub) setScriptArgs(text string) (err error) {
	q.ScriptArgs, _, err = parse.ShellWords(text)
	return err
}

// Parse applies the command line, and returns its operands. The further options are --help and its like.
func (q *Qsub) Parse(args []string, further option.Table) (operands []string, err error) {
	q.args = args
	settings, operands, err := append(q.Table(), further...).Parse(args)
	if err != nil {
		return nil, err
	}
	return operands, option.Apply(settings)
}

// SetsVariables reports whether the command line has -v.
func (q *Qsub) SetsVariables() bool { return len(q.pbs.variables) > 0 }

// Translated returns the arguments of sbatch's that the command line stands for, and warnings of what they leave out.
func (q *Qsub) Translated() (args, warnings []string) {
	return slices.Concat(q.pbs.args, q.pbs.accumulatedArgs()), q.pbs.warnings
}

// Read is the function Read for qsub. The result has the command line too, and PBS's names for the output files.
func (q *Qsub) Read(script string, table option.Table) (Directives, error) {
	r := reader{table: table, pbs: pbsTranslator{forQsub: true}}
	if err := r.readScript(script); err != nil {
		return Directives{}, err
	}
	if r.errTranslated != nil {
		return Directives{}, r.errTranslated
	}
	// The command line is applied again, now on top of the script's lines, since some options add up.
	again := Qsub{pbs: r.pbs}
	again.pbs.args = nil
	if _, err := again.Parse(q.args, nil); err != nil {
		return Directives{}, err
	}
	r.pbs = again.pbs
	q.Shell = r.pbs.shell
	if err := r.addTranslated(r.pbs.args); err != nil {
		return Directives{}, err
	}
	if err := cmp.Or(r.nameFile("--output", "%x.o"), r.nameFile("--error", "%x.e")); err != nil {
		return Directives{}, err
	}
	err := r.finishPBS()
	return r.Directives, err
}

// nameFile gives PBS's name to the file of an option that is not given, or that names a directory.
func (r *reader) nameFile(sbatchOption, name string) error {
	if r.lastValue("--array") != "" {
		name += "%A.%a"
	} else {
		name += "%j"
	}
	path := r.lastValue(sbatchOption)
	switch {
	case path == "" || strings.HasSuffix(path, "/"):
	case userfile.IsDirectory(r.lastValue("--chdir"), path):
		path += "/"
	default:
		return nil
	}
	r.Translated = slices.DeleteFunc(r.Translated, option.Named(sbatchOption))
	return r.addTranslated([]string{sbatchOption + "=" + path + name})
}

// lastValue returns the value that wins for one of sbatch's options, or "" if it is not given.
func (r *reader) lastValue(sbatchOption string) string {
	for _, setting := range slices.Backward(slices.Concat(r.Sbatch, r.Translated)) {
		if setting.Name() == sbatchOption {
			return setting.Text
		}
	}
	return ""
}
