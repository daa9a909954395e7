package sshd

// This file works out the variables of a login. The server passes on none of its own, so its config file lists them.

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"skerry/job"
)

// maxVariables leaves room for the server's own, since it fails at 1,000.
const maxVariables = 900

// scriptVariables returns those that the job's batch script started with, or nil if this node runs none.
func scriptVariables(scratch string) []string {
	paths, _ := filepath.Glob("/proc/[0-9]*/environ") // The pattern is sound.
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil { // The process is another user's, or has exited.
			continue
		}
		variables := job.Environ(strings.TrimSuffix(string(text), "\x00")).Entries()
		isTaskOfJob := slices.Contains(variables, "SLURM_TMPDIR="+scratch) &&
			slices.Contains(variables, "SLURM_TASK_PID="+filepath.Base(filepath.Dir(path)))
		if isTaskOfJob && !slices.ContainsFunc(variables, describesStep) {
			return variables
		}
	}
	return nil
}

// sessionVariables gives a login what the job's script has. Without a script it has this step's variables, which come
// from `skerry ssh-proxy`. Either way they describe the whole job, so that srun and mpirun work as in a script.
func sessionVariables(ofStep, ofScript, ofJob []string) []string {
	base := ofScript
	if base == nil {
		// These describe the step's one task, unless the job sets them too.
		onlyOfStep := []string{"SLURM_NTASKS", "SLURM_NPROCS", "SLURM_DISTRIBUTION", job.GPUBindVariable}
		base = slices.DeleteFunc(slices.Clone(ofStep), func(variable string) bool {
			return describesStep(variable) || slices.Contains(onlyOfStep, nameOf(variable))
		})
	}
	// What confines the job comes first, so that it is never left out.
	confining := slices.DeleteFunc(slices.Clone(base), func(variable string) bool {
		name := nameOf(variable)
		return !strings.HasPrefix(name, "SLURM") && !strings.HasPrefix(name, "SKERRY_") &&
			!strings.HasPrefix(name, "CUDA_") && !strings.HasSuffix(name, "_VISIBLE_DEVICES")
	})
	var chosen []string
	seen := map[string]bool{}
	for _, variable := range slices.Concat(ofJob, confining, base) {
		name := nameOf(variable)
		if !seen[name] && !belongsToLogin(name) && fitsConfig(variable) && len(chosen) < maxVariables {
			chosen = append(chosen, variable)
		}
		seen[name] = true
	}
	return chosen
}

func nameOf(variable string) string {
	name, _, _ := strings.Cut(variable, "=")
	return name
}

func describesStep(variable string) bool { return strings.HasPrefix(variable, "SLURM_STEP") }

// belongsToLogin reports whether a variable describes the login or the process that it was taken from.
func belongsToLogin(name string) bool {
	switch name {
	case "TERM", "COLORTERM", "DISPLAY", "XAUTHORITY", "TMUX", "TMUX_PANE", "STY", "LINES", "COLUMNS",
		"PWD", "OLDPWD", "SHLVL", "_", "SHELL", "ENVIRONMENT", "SLURM_TASK_PID", "SKERRY_SHELL",
		"XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS":
		return true
	}
	for _, prefix := range []string{"SSH_", "XDG_SESSION_", "VSCODE_", "TERM_PROGRAM"} {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

// fitsConfig reports whether every release of the server reads a variable back as it is, between double quotes.
func fitsConfig(variable string) bool {
	return strings.Index(variable, "=") > 0 && !strings.ContainsAny(variable, "\"\\\n\r")
}
