// Package prolog is how a task with --task-prolog starts: it runs the prolog, obeys what that prints, and then
// replaces its own process by the task's program.
//
// As in Slurm, a line "export NAME=VALUE" sets a variable of the task, "unset NAME" removes one, and "print TEXT" goes
// to the task's output. Other lines are dropped.
package prolog

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"skerry/job"
)

const (
	// maxLine is the kernel's limit on one variable.
	maxLine = 128 << 10
	// outputWait is how long a process that the prolog leaves behind may keep the prolog's output open.
	outputWait = 100 * time.Millisecond
)

// Run takes the prolog, and then the task's command. It returns only if the task cannot start, with its exit status.
func Run(args []string) (status int, err error) {
	if len(args) < 2 {
		return 1, errors.New("this command is for skerry's own use, inside a job")
	}
	output, err := runProlog(args[0])
	if err == nil {
		err = obey(output, os.Stdout)
	}
	if err != nil {
		return 1, fmt.Errorf("--task-prolog %.200q failed, so task %s was not started: %w",
			args[0], os.Getenv("SLURM_PROCID"), err)
	}
	errno := execProgram(args[1:])
	return int(errno), fmt.Errorf("the program %.200q cannot be run (%w)", args[1], errno)
}

// boundedOutput keeps no more than a task's environment can hold.
type boundedOutput struct {
	text       strings.Builder
	overflowed bool
}

var errTooMuchOutput = fmt.Errorf("it printed over %d bytes", job.MaxEnvironment)

func (o *boundedOutput) Write(data []byte) (int, error) {
	if o.text.Len()+len(data) > job.MaxEnvironment {
		o.overflowed = true
		return 0, errTooMuchOutput
	}
	return o.text.Write(data)
}

func runProlog(program string) (string, error) {
	var output boundedOutput
	cmd := exec.Command(program)
	if !strings.Contains(program, "/") && cmd.Err != nil { // As for the task, the working directory comes last.
		cmd = exec.Command("./" + program)
	}
	cmd.Env = append(os.Environ(), "SLURM_SCRIPT_CONTEXT=prolog_task")
	cmd.Stdout = &output
	cmd.Stderr = os.Stderr
	cmd.WaitDelay = outputWait
	err := cmd.Run()
	switch {
	case output.overflowed:
		return "", errTooMuchOutput
	case errors.Is(err, exec.ErrWaitDelay):
		return output.text.String(), nil
	}
	return output.text.String(), err
}

// obey carries out the lines of a prolog's output on this process's environment.
func obey(output string, stdout io.Writer) error {
	lines := bufio.NewScanner(strings.NewReader(output))
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		var err error
		verb, rest, _ := strings.Cut(strings.TrimLeft(lines.Text(), " \t"), " ")
		rest = strings.TrimLeft(rest, " \t")
		switch verb {
		case "export":
			if name, value, hasValue := strings.Cut(rest, "="); hasValue {
				err = os.Setenv(strings.TrimSpace(name), value)
			}
		case "unset":
			err = os.Unsetenv(strings.TrimSpace(rest))
		case "print":
			_, err = fmt.Fprintln(stdout, rest)
		}
		if err != nil {
			return fmt.Errorf("its line %.40q: %w", lines.Text(), err)
		}
	}
	return lines.Err()
}

// execProgram returns only if the program is nowhere, or cannot be run. It uses the PATH that the prolog has left.
func execProgram(argv []string) syscall.Errno {
	worst := syscall.ENOENT
	for _, path := range job.ProgramPaths(argv[0], os.LookupEnv) {
		errno, _ := errors.AsType[syscall.Errno](syscall.Exec(path, argv, os.Environ()))
		if errno != syscall.ENOENT && errno != syscall.ENOTDIR {
			worst = errno
		}
	}
	return worst
}
