package check

import (
	"fmt"
	"os/exec"
)

// checkMail looks only for a command that the file names, since many a cluster sends no mail.
func (k *checker) checkMail() {
	command := k.file.Settings.MailCommand
	if len(command) == 0 {
		return
	}
	if _, err := exec.LookPath(command[0]); err != nil {
		what := fmt.Sprintf("mail_command, %s, cannot be run, so mail would wait while this node leads", command[0])
		k.fault("mail", what, "install it on this node, or correct mail_command in the file")
	}
}
