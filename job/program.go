package job

import (
	"cmp"
	"slices"
	"strings"
)

// OwnBinary is the skerry that starts a job's processes on their node. It can be a command or a script's interpreter.
const OwnBinary = "/proc/self/exe"

// These are the commands of OwnBinary that only pass bytes on, for `skerry attach` and `skerry forward`.
const (
	AttachRelay  = "in-job-attach"
	ForwardRelay = "in-job-forward"
)

// ShellCommand starts the Request.Command of a shell's job. That of any other batch job is an absolute path, or empty.
const ShellCommand = "skerry shell"

// IsShell reports whether the job is from `skerry shell`. It is false for a job that has been made public.
func (j *Job) IsShell() bool {
	return j.Request.Batch && strings.HasPrefix(j.Request.Command, ShellCommand)
}

// SSHServer is the command of OwnBinary that serves one login, for `skerry ssh-proxy`.
const SSHServer = "in-job-ssh"

// TaskPrologRunner is the command of OwnBinary that runs a task's prolog, and then becomes the task.
const TaskPrologRunner = "in-job-task-prolog"

// Program is what a step runs. It is kept apart from the Job because it is large and private, and the state drops it
// once it cannot run again.
type Program struct {
	// Script is the text of a batch job's script. Other steps have none.
	Script string `json:"script,omitzero"`
	// Argv is the script's arguments or, without a Script, the whole command, which is found on the task's own PATH.
	Argv []string `json:"argv,omitzero"`
	// RankArgv replaces Argv under --multi-prog, with a command for each rank.
	RankArgv [][]string `json:"rank_argv,omitzero"`
	// TaskProlog and TaskEpilog are programs that run before and after each task of a step, as its user.
	TaskProlog string `json:"task_prolog,omitzero" format:"2"`
	TaskEpilog string `json:"task_epilog,omitzero" format:"2"`
	// Env is the submitter's environment as --export left it. The node adds the SLURM_* variables.
	Env Environ `json:"env,omitzero"`
	// StepEnv repeats the options that srun was given for a step, and takes the place of the job's variables for them.
	StepEnv Environ `json:"step_env,omitzero" format:"2,optional"`
	// LoginEnv adds the user's HOME, USER, LOGNAME, SHELL and a standard PATH where Env lacks them.
	LoginEnv bool `json:"login_env,omitzero"`
	// Umask and Rlimits are the submitter's, which the tasks inherit.
	Umask   uint32   `json:"umask,omitzero"`
	Rlimits []Rlimit `json:"rlimits,omitzero"`
	// EnvOptions is nil unless an option of sbatch had a say in Env.
	EnvOptions *EnvOptions `json:"env_options,omitzero" format:"2,optional"`
}

// EnvOptions is the options by which sbatch chose a job's variables, so that a rerun can choose from its own caller's
// in the same way. History keeps it, so it must never hold a variable's value.
type EnvOptions struct {
	// Export has the items of --export that give no value, such as ALL or a name. Assigned has the names of the others.
	Export   []string `json:"export,omitzero"`
	Assigned []string `json:"assigned,omitzero"`
	// ExportInScript says that --export was one of the script's directives, which still has the values.
	ExportInScript bool `json:"export_in_script,omitzero"`
	// ExportFile is the absolute path of --export-file.
	ExportFile string `json:"export_file,omitzero"`
	GetUserEnv bool   `json:"get_user_env,omitzero"`
	GPUBind    string `json:"gpu_bind,omitzero"`
	// ContainerAssigned has the names to which --container-env gave a value.
	ContainerAssigned []string `json:"container_assigned,omitzero"`
}

// HasTaskHooks reports whether the tasks have a prolog or an epilog. It accepts nil.
func (p *Program) HasTaskHooks() bool { return p != nil && (p.TaskProlog != "" || p.TaskEpilog != "") }

// IsRelay reports whether the program is one of skerry's relays, which run nothing of the user's.
func (p *Program) IsRelay() bool { return p.isOwnCommand(AttachRelay) || p.isOwnCommand(ForwardRelay) }

// IsSSHServer reports whether the program serves a login of `skerry ssh-proxy`.
func (p *Program) IsSSHServer() bool { return p.isOwnCommand(SSHServer) }

func (p *Program) isOwnCommand(name string) bool {
	return p.Script == "" && len(p.RankArgv) == 0 && slices.Equal(p.Argv, []string{OwnBinary, name})
}

// StandardPath is the PATH of a process that has been given no other.
const StandardPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// ProgramPaths lists where a task's program may be, on the PATH that lookupEnv gives. As in Slurm, the working
// directory comes last.
func ProgramPaths(name string, lookupEnv func(string) (string, bool)) (paths []string) {
	if name == "" || strings.Contains(name, "/") {
		return []string{name}
	}
	search, found := lookupEnv("PATH")
	if !found {
		search = StandardPath
	}
	for dir := range strings.SplitSeq(search+":.", ":") {
		paths = append(paths, cmp.Or(dir, ".")+"/"+name)
	}
	return paths
}

// Rlimit is one soft ulimit.
type Rlimit struct {
	// Resource is one of the kernel's RLIMIT_ constants.
	Resource int    `json:"resource,omitzero"`
	Soft     uint64 `json:"soft,omitzero"`
}

// Environ is an environment's NAME=VALUE entries, joined by NUL. It is one string so that many jobs can use one copy.
type Environ string

// JoinEnviron makes an Environ of NAME=VALUE entries.
func JoinEnviron(entries []string) Environ { return Environ(strings.Join(entries, "\x00")) }

// Entries returns the NAME=VALUE entries, in a new slice.
func (e Environ) Entries() []string {
	if e == "" {
		return nil
	}
	return strings.Split(string(e), "\x00")
}

// With returns the environment with a variable set to a value, in place of any that it had.
func (e Environ) With(name, value string) Environ {
	hasName := func(entry string) bool { return strings.HasPrefix(entry, name+"=") }
	others := slices.DeleteFunc(e.Entries(), hasName)
	return JoinEnviron(append(others, name+"="+value))
}
