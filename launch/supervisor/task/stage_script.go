package task

import (
	"errors"
	"os"

	"skerry/launch/identity"
	"skerry/launch/scratch"
)

// writeScript puts the batch script in a file that only the user can read. The end of the run removes it.
func writeScript(l *Launch, _ *Process) error {
	if !l.isScript() {
		return nil
	}
	return l.WhileRunning(func() error {
		// Others may write in that directory, so the file has to be a new one.
		f, err := identity.Open(scratch.ScriptPath(l.Scratch), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o500)
		if err != nil {
			return err
		}
		_, err = f.WriteString(l.Program.Script)
		if err == nil && identity.Privileged() {
			err = f.Chown(int(l.Job.User.UID), int(l.Job.User.GID))
		}
		return errors.Join(err, f.Close())
	})
}
