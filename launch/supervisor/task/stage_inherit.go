package task

import (
	"cmp"
	"slices"
	"strings"

	"skerry/job"
)

// inheritEnvironment starts from the submitter's variables, less those that would be wrong here.
func inheritEnvironment(l *Launch, template *Process) error {
	submitters := l.Program.Env
	if l.Program.IsSSHServer() && l.Job.Request.Batch && l.JobEnv != "" { // A login gets what the script got.
		submitters = l.JobEnv
	}
	inherited := withoutStale(l, submitters.Entries())
	if l.Program.LoginEnv {
		inherited = overlay(loginVariables(&l.Job.User), inherited)
	}
	template.Env.inherited = inherited
	return nil
}

// withoutStale changes the list that it is given.
func withoutStale(l *Launch, pairs []string) []string {
	isFromPBSJob := func(pair string) bool { return nameOf(pair) == "PBS_ENVIRONMENT" }
	if l.isScript() && slices.ContainsFunc(pairs, isFromPBSJob) {
		pairs = slices.DeleteFunc(pairs, job.DescribesPBSJob)
	}
	return slices.DeleteFunc(pairs, func(pair string) bool {
		name := nameOf(pair)
		return isStale(name, l.isScript()) || l.StepGrant.DecidesVariable(name)
	})
}

// isStale reports whether a variable is left over from the job or the MPI launch that the submitter was in.
// Such variables would send an MPI library to a server that is not this step's.
func isStale(name string, forScript bool) bool {
	switch name {
	case "PMIX_NAMESPACE", "PMIX_RANK", "PMIX_ID", "PMIX_HOSTNAME", "PMIX_GDS_MODULE", "PMIX_SECURITY_MODE",
		"PMIX_BFROP_BUFFER_TYPE", "PMIX_VERSION", "PMIX_SYSTEM_TMPDIR", job.ContainerVariable:
		return true
	case "SLURM_MPI_TYPE", "I_MPI_PMI_LIBRARY":
		return !forScript // Old scripts set these, and in a task they pick a protocol that is not served.
	}
	return job.DescribesJob(name) ||
		strings.HasPrefix(name, "PMI_") ||
		strings.HasPrefix(name, "PMIX_SERVER_") ||
		strings.HasPrefix(name, "PMIX_DSTORE_")
}

// loginVariables is what a login would set, for a job that exports little or nothing.
func loginVariables(user *job.User) []string {
	return []string{
		"HOME=" + cmp.Or(user.Home, "/"),
		"USER=" + user.Name,
		"LOGNAME=" + user.Name,
		"SHELL=" + cmp.Or(user.Shell, "/bin/sh"),
		"PATH=" + job.StandardPath,
	}
}
