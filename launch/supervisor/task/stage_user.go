package task

import (
	"syscall"

	"skerry/launch/identity"
)

// setUser gives the processes the submitter's ids and umask. Without root, the run's start has already checked that
// those ids are the supervisor's own.
func setUser(l *Launch, template *Process) error {
	template.Umask = l.Program.Umask
	if identity.Privileged() {
		user := &l.Job.User
		template.User = &syscall.Credential{Uid: user.UID, Gid: user.GID, Groups: user.Groups}
	}
	return nil
}
