package submit

// This file notes how sbatch chose a job's variables, without their values, and chooses in the same way for a rerun.

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/parse"
	"skerry/cli/slurm/submit/directive"
	"skerry/cli/slurm/userfile"
	"skerry/job"
	"skerry/node/api"
)

// exportAllToSteps is the one item of --export that is kept with its value. It is an idiom, and no secret.
const exportAllToSteps = "SLURM_EXPORT_ENV=ALL"

// descriptorDir is where an open descriptor has a path, which means nothing to a later process.
const descriptorDir = "/dev/fd/"

// envOptions returns nil if no option has a say in the job's variables.
func (o *submitOptions) envOptions(inv *command.Invocation) *job.EnvOptions {
	options := &job.EnvOptions{
		ExportFile:        absoluteExportFile(o.exportFile),
		GetUserEnv:        o.getUserEnv,
		GPUBind:           o.gpuBind,
		ContainerAssigned: o.containerAssigned(),
	}
	if o.export == "" && o.exportInScript && reflect.ValueOf(*options).IsZero() {
		return nil
	}
	if o.export != "" && o.exportInScript {
		options.ExportInScript = true
		return options
	}
	for _, item := range splitExport(o.export) {
		name, _, hasValue := strings.Cut(item, "=")
		_, isSet := inv.LookupEnv(item)
		isKeyword := slices.Contains([]string{"ALL", "NONE", "NIL"}, strings.ToUpper(item))
		// Any other item had no effect, and may be the rest of a value that has a comma.
		switch {
		case item == exportAllToSteps || isKeyword || isSet && !hasValue:
			options.Export = append(options.Export, item)
		case hasValue:
			options.Assigned = append(options.Assigned, name)
		}
	}
	if o.export != "" && len(options.Export)+len(options.Assigned) == 0 {
		options.Export = []string{"NONE"}
	}
	return options
}

func absoluteExportFile(name string) string {
	if name == "" {
		return ""
	}
	if _, err := strconv.Atoi(name); err == nil {
		return descriptorDir + name
	}
	// Neither can fail, since the file has just been read.
	path, _ := userfile.ExpandHome(name)
	path, _ = filepath.Abs(path)
	return path
}

// restoreEnvOptions sets the options that chose the earlier job's variables and ulimits. It refuses to go on if the
// new job would lack a variable that the earlier one was given by name.
func (r *rerun) restoreEnvOptions(inv *command.Invocation, original *api.OriginalJob) error {
	r.ulimits = []int{}
	for _, limit := range original.Program.Rlimits {
		r.ulimits = append(r.ulimits, limit.Resource)
	}
	options := original.Program.EnvOptions
	if options == nil {
		return r.restoreUnrecordedExport(original)
	}
	r.getUserEnv = options.GetUserEnv
	r.gpuBind = options.GPUBind
	if err := r.restoreExportFile(original.Ref, options.ExportFile); err != nil {
		return err
	}
	switch {
	case r.isGiven("--export"):
		return nil
	case options.ExportInScript:
		r.restoreExportOfScript(original)
		return nil
	}
	r.exportInScript = false
	r.export = strings.Join(slices.Concat(options.Export, options.Assigned), ",")
	return checkAssigned(inv, original.Ref, "--export", options.Assigned)
}

// envOptionsAgain is envOptions for the new job. The variables that had to be set for it must be set for a rerun of
// it too, though it was given only their names.
func (r *rerun) envOptionsAgain(inv *command.Invocation, earlier *job.EnvOptions) *job.EnvOptions {
	options := r.envOptions(inv)
	if options == nil || earlier == nil {
		return options
	}
	options.ContainerAssigned = parse.Distinct(slices.Concat(earlier.ContainerAssigned, options.ContainerAssigned))
	if !r.isGiven("--export") {
		options.Export = earlier.Export
		options.Assigned = earlier.Assigned
	}
	return options
}

// checkAssigned requires the caller to have each variable to which an option gave a value.
func checkAssigned(inv *command.Invocation, ref job.Ref, optionName string, names []string) error {
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, isSet := inv.LookupEnv(name)
		return isSet
	})
	if len(missing) > 0 {
		return fmt.Errorf("job %s was given %.200s with %s, whose values are never kept; "+
			"set them here, as in `%.60s=VALUE skerry rerun %[1]s`, or give %[3]s again",
			ref, job.JoinWords(missing, "and"), optionName, missing[0])
	}
	if len(names) > 0 {
		inv.Warnf("the job takes %.200s from your environment, since the values of %s are never kept",
			job.JoinWords(names, "and"), optionName)
	}
	return nil
}

func (r *rerun) restoreExportFile(ref job.Ref, path string) error {
	wasStream := path == "/dev/stdin" || strings.HasPrefix(path, descriptorDir) || strings.HasPrefix(path, "/proc/")
	switch {
	case !wasStream:
		r.exportFile = path
	case !r.isGiven("--export-file") && !r.isGiven("--export"):
		return fmt.Errorf("job %s read its variables from %s, and they are never kept; give --export-file or --export",
			ref, path)
	}
	return nil
}

// restoreUnrecordedExport is for a job with no EnvOptions. Either it was given none, or an older sbatch submitted it.
func (r *rerun) restoreUnrecordedExport(original *api.OriginalJob) error {
	if r.isGiven("--export") || r.isGiven("--export-file") {
		return nil
	}
	r.restoreExportOfScript(original)
	// Such a command line ends with the script's arguments, which may be anything.
	words := strings.Split(string(original.Job.Request.SubmitLine), "\x00")
	words = words[:max(0, len(words)-len(original.Program.Argv))]
	isExport := func(word string) bool { return strings.HasPrefix(word, "--export") }
	if slices.ContainsFunc(words, isExport) || original.Program.LoginEnv && r.export == "" {
		return fmt.Errorf("it is not recorded which variables job %s was given; "+
			"give --export again, or --export=ALL for all of yours", original.Ref)
	}
	return nil
}

// restoreExportOfScript reads the script's own --export, with its values.
func (r *rerun) restoreExportOfScript(original *api.OriginalJob) {
	for _, text := range r.directivesNamed(original, "--export") {
		r.export = text
	}
}

// directivesNamed returns the values that the earlier job's script gives to an option, in their order.
func (r *rerun) directivesNamed(original *api.OriginalJob, name string) (texts []string) {
	ignorePBS := !original.Job.Request.PBS && strings.Contains(original.Program.Script, "\n#PBS")
	// Reading changes no option. An error can only be in the text of a --wrap, whose directives never counted.
	directives, _ := directive.Read(original.Program.Script, r.table, ignorePBS)
	for _, setting := range slices.Concat(directives.Sbatch, directives.Translated) {
		if setting.Name() == name {
			texts = append(texts, setting.Text)
		}
	}
	return texts
}
