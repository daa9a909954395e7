package sshd

// This file works out the variables of a login. The server passes on none of its own, so its config file lists them.

import (
	"slices"
	"strings"

	"skerry/job"
)

// maxVariables leaves room for the server's own, since it fails at 1,000.
const maxVariables = 900

// sessionVariables turns this step's variables into a login's. The supervisor has given the step those of the job's
// script, or else those of `skerry ssh-proxy`. The result describes the whole job, so that srun and mpirun work as in
// a script.
func sessionVariables(ofStep, ofJob []string) []string {
	base := slices.DeleteFunc(slices.Clone(ofStep), describesStep)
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

// describesStep reports whether a variable is about this step and its one task. The job may have its own of that name.
func describesStep(variable string) bool {
	switch nameOf(variable) {
	case "SLURM_NTASKS", "SLURM_NPROCS", "SLURM_DISTRIBUTION":
		return true
	}
	return strings.HasPrefix(variable, "SLURM_STEP") || variable == job.GPUBindVariable+"=none"
}

// belongsToLogin reports whether a variable describes the login or the process that it was taken from.
func belongsToLogin(name string) bool {
	switch name {
	case "TERM", "COLORTERM", "DISPLAY", "XAUTHORITY", "TMUX", "TMUX_PANE", "STY", "LINES", "COLUMNS",
		"PWD", "OLDPWD", "SHLVL", "_", "SHELL", "ENVIRONMENT", "SLURM_TASK_PID", "SKERRY_SHELL",
		"HOSTNAME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS":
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
