package task

import (
	"os"

	"skerry/launch/identity"
)

// setDirectory sets the working directory, and fails unless the user can enter it. A missing one is never made.
func setDirectory(l *Launch, template *Process) error {
	dir := l.files.workDir
	template.Dir = dir
	template.Env.Set("PWD", dir)
	return identity.As(l.Job.User, func() error {
		if _, err := os.Stat(dir + "/."); err != nil { // Looking up the dot takes the right to enter.
			return unusableDirectory(dir, err)
		}
		return nil
	})
}

func unusableDirectory(dir string, err error) *UserError {
	failure := userErrorf("its working directory %s is unusable (%v); choose another with --chdir",
		dir, withoutPath(err))
	failure.Path = dir
	return failure
}
