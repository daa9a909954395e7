package submit

// This file is PBS's qsub. It is sbatch, with the options that package directive translates.

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/submit/directive"
	"skerry/job"
)

// Qsub returns the command that submits a script as PBS does.
func Qsub() command.Command { return qsubCommand(readLoginEnvironment) }

func qsubCommand(readLogin loginReader) command.Command {
	return command.Command{
		Name:     "qsub",
		Summary:  "submit a batch script, as in PBS",
		Operands: "[SCRIPT | -- COMMAND [ARGUMENT...]]",
		Details:  qsubDetails,
		Options:  func() option.Table { return append(new(directive.Qsub).Table(), command.PBSHelpOptions()...) },
		Run:      func(inv *command.Invocation) error { return runQsub(inv, readLogin) },
	}
}

func qsubDetails() string {
	return `Options may also stand in #PBS lines, and the command line wins. #SBATCH lines are read too.
Of -l: walltime cput mem pmem nodes (ppn, gpus) select (ncpus, mpiprocs, ompthreads, mem, ngpus) ncpus procs place nice.
Of -W: depend block. Any other resource or attribute gets a warning.
The job starts in the current directory, with your variables. Its output goes to NAME.oID and NAME.eID as it is written.
`
}

func runQsub(inv *command.Invocation, readLogin loginReader) error {
	var qsub directive.Qsub
	operands, err := qsub.Parse(inv.Args, command.PBSHelpOptions())
	if err != nil {
		return err
	}
	translated, warnings := qsub.Translated()
	for _, warning := range warnings {
		inv.Warnf("%s", warning)
	}
	o := &submitOptions{now: inv.Now}
	o.request.PBS = true
	if qsub.Interactive {
		if len(operands) > 0 {
			return errors.New("-I takes no script; give its options on the command line")
		}
		inv.Args = translated
		return o.runShell(inv)
	}
	script, err := o.readQsubJob(inv, &qsub, operands)
	if err != nil {
		return err
	}
	submission, err := o.batchJobOf(inv, script, readLogin)
	if err != nil {
		return err
	}
	o.parsable = !o.common.Quiet
	return o.submitBatchJob(inv, submission)
}

// readQsubJob applies the script's directives and the command line, and returns the script.
func (o *submitOptions) readQsubJob(
	inv *command.Invocation, qsub *directive.Qsub, operands []string,
) (batchScript, error) {
	script, err := loadQsubScript(inv, operands, qsub.ScriptArgs)
	if err != nil {
		return batchScript{}, err
	}
	directives, err := qsub.Read(script.text, o.sbatchTable())
	if err != nil {
		return batchScript{}, err
	}
	// PBS gives a script that names no interpreter to a shell.
	if _, text := cutBlankLines(script.text); text != "" && !strings.HasPrefix(text, "#!") {
		script.text = "#!" + cmp.Or(qsub.Shell, inv.Getenv("SHELL"), "/bin/sh") + "\n" + script.text
	}
	if err := checkQsubScript(script.text); err != nil {
		return batchScript{}, err
	}
	o.exportInScript = !qsub.SetsVariables()
	return script, o.applyDirectives(inv, directives)
}

// loadQsubScript gets the script from the command that follows "--", from a file, or from the standard input.
func loadQsubScript(inv *command.Invocation, operands, args []string) (batchScript, error) {
	const unnamed = "STDIN"
	if slices.Contains(inv.Args, "--") && len(operands) > 0 {
		text := "#!/bin/sh\nexec \"$@\"\n"
		return batchScript{name: unnamed, text: text, args: operands, isWrapped: true}, nil
	}
	if len(operands) > 1 {
		return batchScript{}, fmt.Errorf(`%.40q follows the script; give its arguments as in -F "a b"`, operands[1])
	}
	if slices.Equal(operands, []string{"-"}) {
		operands = nil
	}
	script, err := readScript(inv, operands)
	if err != nil {
		return batchScript{}, err
	}
	if !script.isOperand {
		script.name = unnamed
	}
	script.args = args
	script.text, err = undoWindowsEncoding(script.text)
	return script, err
}

// checkQsubScript looks at the second line too, which was the first if qsub added the interpreter.
func checkQsubScript(text string) error {
	if len(text) > job.MaxScript {
		return fmt.Errorf("the script is over the limit of %d bytes; keep its data in a file", job.MaxScript)
	}
	_, rest, _ := strings.Cut(text, "\n")
	second, _, _ := strings.Cut(rest, "\n")
	if strings.ContainsAny(second, "\x00\r") {
		return checkFirstLine(rest)
	}
	return checkFirstLine(text)
}
