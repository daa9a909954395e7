package submit

import (
	"fmt"
	"slices"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/job"
)

// environment works out the job's variables, each as NAME=VALUE. From the weakest to the strongest, they are those of
// the user's login shell, the caller's own, and those that --export-file and --export name.
// It also reports whether all of the caller's variables go along.
func (o *submitOptions) environment(inv *command.Invocation, readLogin loginReader) ([]string, bool, error) {
	named, exportsAll, err := o.exportedVariables(inv)
	if err != nil {
		return nil, false, err
	}
	env := o.inheritedVariables(inv, exportsAll)
	if o.wantsLoginEnvironment(exportsAll) {
		login, err := readLogin(inv)
		if err != nil {
			inv.Warnf("the job gets only HOME, USER, LOGNAME, SHELL and PATH of your login environment: %v", err)
		}
		env = setVariables(login, env)
	}
	if o.request.Batch {
		named = o.withVariablesForSrun(named)
	}
	if o.gpuBind != "" {
		named = append(named, job.GPUBindVariable+"="+o.gpuBind)
	}
	env = setVariables(env, append(named, o.containerVariables(inv)...))
	if indexOfVariable(env, "TMPDIR") < 0 {
		env = append(env, "TMPDIR=/tmp") // Scripts count on it, as in "cd $TMPDIR".
	}
	return env, exportsAll, nil
}

// exportedVariables lists what --export-file and --export name, and reports whether the rest goes along too.
func (o *submitOptions) exportedVariables(inv *command.Invocation) (named []string, exportsAll bool, err error) {
	if o.exportFile != "" {
		named, err = readExportFile(inv, o.exportFile)
		if err != nil {
			return nil, false, fmt.Errorf("--export-file: %w", err)
		}
	}
	items := splitExport(o.export)
	exportsAll = len(items) == 0 && o.exportFile == ""
	for _, item := range items {
		value, isSet := inv.LookupEnv(item)
		switch {
		case strings.EqualFold(item, "ALL"):
			exportsAll = true
		case strings.Contains(item, "="):
			named = append(named, item)
		case isSet: // NONE and NIL need no case, since they name no variable.
			named = append(named, item+"="+value)
		}
	}
	return named, exportsAll, nil
}

// inheritedVariables picks those of the caller's variables that go along without being named. Slurm's and skerry's
// own always do, except that a batch job must not inherit the description of the job from which it is submitted.
func (o *submitOptions) inheritedVariables(inv *command.Invocation, exportsAll bool) []string {
	var inherited []string
	for _, variable := range inv.Environ {
		if o.request.Batch && job.DescribesJob(variable) {
			continue
		}
		if exportsAll || strings.HasPrefix(variable, "SLURM_") || strings.HasPrefix(variable, "SKERRY_") {
			inherited = append(inherited, variable)
		}
	}
	return inherited
}

// wantsLoginEnvironment reports whether the job gets the variables of the user's login shell. As in Slurm, an --export
// without ALL implies --get-user-env.
func (o *submitOptions) wantsLoginEnvironment(exportsAll bool) bool {
	impliedByExport := !exportsAll && o.exportFile == "" && !strings.EqualFold(o.export, "NIL")
	return o.request.Batch && (o.getUserEnv || impliedByExport)
}

// withVariablesForSrun adds what makes the sruns of a batch job pass on the same variables as sbatch did, and open
// their files in the same way.
func (o *submitOptions) withVariablesForSrun(named []string) []string {
	if o.export != "" {
		// It goes first, so that --export=NONE,SLURM_EXPORT_ENV=ALL can override it.
		named = append([]string{"SLURM_EXPORT_ENV=" + o.export}, named...)
	}
	if o.request.Files.Append {
		named = append(named, "SLURM_OPEN_MODE=a")
	}
	if o.request.Files.Truncate {
		named = append(named, "SLURM_OPEN_MODE=t")
	}
	return named
}

// splitExport cuts the value of --export at commas, except inside a value that is quoted: A="1,2",B.
func splitExport(text string) []string {
	var items []string
	for text != "" {
		item, rest := cutExportItem(text)
		if item != "" {
			items = append(items, item)
		}
		text = rest
	}
	return items
}

// cutExportItem takes the first item off a list. It removes quotes only if they enclose a whole value.
func cutExportItem(text string) (item, rest string) {
	item, rest, _ = strings.Cut(text, ",")
	name, value, _ := strings.Cut(item, "=")
	if !strings.HasPrefix(value, `"`) && !strings.HasPrefix(value, "'") {
		return item, rest
	}
	quote := value[:1]
	afterOpening := strings.TrimPrefix(text, name+"="+quote)
	quoted, afterClosing, closed := strings.Cut(afterOpening, quote)
	if closed && (afterClosing == "" || afterClosing[0] == ',') {
		return name + "=" + quoted, afterClosing
	}
	return item, rest
}

// setVariables adds variables to env, in place of any with the same names. Of several with one name, the last wins.
func setVariables(env, variables []string) []string {
	nameOf := func(variable string) string { return variable[:strings.IndexByte(variable, '=')+1] }
	lastIndex := map[string]int{}
	for i, variable := range variables {
		lastIndex[nameOf(variable)] = i
	}
	env = slices.DeleteFunc(env, func(old string) bool {
		_, replaced := lastIndex[nameOf(old)]
		return replaced
	})
	for i, variable := range variables {
		if lastIndex[nameOf(variable)] == i {
			env = append(env, variable)
		}
	}
	return env
}

// indexOfVariable finds a variable in a list of NAME=VALUE, or returns -1.
func indexOfVariable(env []string, name string) int {
	return slices.IndexFunc(env, func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
}
