package slurm

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"skerry/job"
)

// program is the surroundings that the job's processes start in.
func (o *order) program(c *call, argv []string) (job.Program, error) {
	env, whole, err := o.environment(c)
	if err != nil {
		return job.Program{}, err
	}
	p := job.Program{Argv: argv, Env: job.JoinEnviron(env), LoginEnv: o.loginEnv || !whole}
	if size := len(p.Env) + len(strings.Join(argv, " ")); size > job.MaxEnvironment {
		return p, fmt.Errorf("the environment and arguments take %d bytes, over the limit of %d; pass less with --export", size, job.MaxEnvironment)
	}
	umask := syscall.Umask(0)
	syscall.Umask(umask)
	p.Umask = uint32(umask)
	if chosen, err := strconv.ParseUint(c.getenv("SLURM_UMASK"), 8, 9); err == nil {
		p.Umask = uint32(chosen)
	}
	if o.ulimits == nil {
		o.ulimits, err = parsePropagate("ALL")
	}
	p.Rlimits = softLimits(o.ulimits)
	return p, err
}

// environment applies --export and --export-file. It says whether all of the caller's variables go along.
func (o *order) environment(c *call) (env []string, whole bool, err error) {
	items := splitExport(o.export)
	whole = len(items) == 0 && o.exportFile == ""
	var set []string
	if o.exportFile != "" {
		set, err = c.readExportFile(o.exportFile)
		if err != nil {
			return nil, false, fmt.Errorf("--export-file: %w", err)
		}
	}
	for _, item := range items {
		switch value, found := c.lookupEnv(item); {
		case strings.EqualFold(item, "ALL"):
			whole = true
		case strings.Contains(item, "="):
			set = append(set, item)
		case found:
			set = append(set, item+"="+value)
		}
	}
	// The job's srun then passes on the same variables, and opens its files in the same way.
	if o.Batch && o.export != "" {
		set = append([]string{"SLURM_EXPORT_ENV=" + o.export}, set...)
	}
	if o.Batch && o.Files.Append {
		set = append(set, "SLURM_OPEN_MODE=a")
	}
	if o.Batch && o.Files.Truncate {
		set = append(set, "SLURM_OPEN_MODE=t")
	}
	env = slices.DeleteFunc(slices.Clone(c.environ), func(entry string) bool {
		return o.Batch && job.DescribesJob(entry) || !whole && !strings.HasPrefix(entry, "SLURM_") && !strings.HasPrefix(entry, "SKERRY_")
	})
	if o.Batch && (o.loginEnv || !whole && o.exportFile == "" && !strings.EqualFold(o.export, "NIL")) {
		login, err := c.login(c)
		if err != nil {
			c.warn("the job gets only HOME, USER, LOGNAME, SHELL and PATH of your login environment: %v", err)
		}
		env = withVariables(login, env...)
	}
	if o.gpuBind != "" {
		set = append(set, job.GPUBindVariable+"="+o.gpuBind)
	}
	env = withVariables(env, set...)
	if !slices.ContainsFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "TMPDIR=") }) {
		env = append(env, "TMPDIR=/tmp") // Scripts count on it, as in "cd $TMPDIR".
	}
	return env, whole, nil
}

// splitExport cuts at commas, except in a value that is quoted: A="1,2",B.
func splitExport(text string) []string {
	var items []string
	for text != "" {
		item, rest, _ := strings.Cut(text, ",")
		if name, value, _ := strings.Cut(item, "="); value != "" && (value[0] == '"' || value[0] == '\'') {
			if quoted, after, closed := strings.Cut(text[len(name)+2:], value[:1]); closed && (after == "" || after[0] == ',') {
				item = name + "=" + quoted
				rest = after
			}
		}
		text = rest
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// withVariables sets entries, in place of those with the same names.
func withVariables(env []string, entries ...string) []string {
	last := map[string]int{}
	nameOf := func(entry string) string { return entry[:strings.IndexByte(entry, '=')+1] }
	for i, entry := range entries {
		last[nameOf(entry)] = i + 1
	}
	env = slices.DeleteFunc(env, func(old string) bool { return last[nameOf(old)] > 0 })
	for i, entry := range entries {
		if last[nameOf(entry)] == i+1 {
			env = append(env, entry)
		}
	}
	return env
}
