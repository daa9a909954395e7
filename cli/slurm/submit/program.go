package submit

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"skerry/cli/slurm/command"
	"skerry/job"
)

// program describes what the job's processes start with: their arguments, variables, umask and ulimits.
// Only a batch job gets a login's variables, so srun passes a nil readLogin.
func (o *submitOptions) program(inv *command.Invocation, argv []string, readLogin loginReader) (job.Program, error) {
	program, err := o.programWithVariables(inv, argv, readLogin)
	if err != nil {
		return job.Program{}, err
	}
	program.Umask = umaskForJob(inv)
	ulimits := o.ulimits
	if ulimits == nil {
		ulimits = allUlimits()
	}
	program.Rlimits = softLimits(ulimits)
	return program, nil
}

// programWithVariables is the part of program that takes nothing from this process.
func (o *submitOptions) programWithVariables(
	inv *command.Invocation, argv []string, readLogin loginReader,
) (job.Program, error) {
	env, exportsAll, err := o.environment(inv, readLogin)
	if err != nil {
		return job.Program{}, err
	}
	program := job.Program{
		Argv:     argv,
		Env:      job.JoinEnviron(env),
		LoginEnv: o.getUserEnv || !exportsAll,
	}
	size := len(program.Env) + len(strings.Join(argv, " "))
	if size > job.MaxEnvironment {
		return job.Program{}, fmt.Errorf("the environment and arguments take %d bytes, over the limit of %d; "+
			"pass less with --export", size, job.MaxEnvironment)
	}
	return program, nil
}

// umaskForJob is $SLURM_UMASK, or else this process's own.
func umaskForJob(inv *command.Invocation) uint32 {
	const permissionBits = 9
	if chosen, err := strconv.ParseUint(inv.Getenv("SLURM_UMASK"), 8, permissionBits); err == nil {
		return uint32(chosen)
	}
	umask := syscall.Umask(0) // The system call can only read the umask by changing it.
	syscall.Umask(umask)
	return uint32(umask)
}
