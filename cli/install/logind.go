package install

import (
	"errors"
	"fmt"
)

const (
	logindUnit = "systemd-logind.service"
	logindPath = "/etc/systemd/logind.conf.d/60-skerry.conf"
	logindText = ownMark + `.
# Otherwise a user's last logout deletes the shared memory of their running jobs.
[Login]
RemoveIPC=no
`
)

// configureLogind keeps systemd-logind from emptying a user's part of /dev/shm under their jobs.
func configureLogind() error {
	if err := putOwn(logindPath, logindText); err != nil {
		return err
	}
	fmt.Printf("Set RemoveIPC=no in %s, so that a logout leaves jobs' shared memory alone.\n", logindPath)
	return reloadLogind()
}

// restoreLogind undoes configureLogind.
func restoreLogind() error {
	if !exists(logindPath) {
		return nil
	}
	removeErr := removeOwn(logindPath)
	reloadErr := reloadLogind()
	return errors.Join(removeErr, reloadErr)
}

// reloadLogind sends the signal itself, since an older systemd cannot reload this unit and a restart may end desktops.
func reloadLogind() error {
	if !isActive(logindUnit) {
		return nil // It reads the file when it starts.
	}
	return systemctl("kill", "--signal=HUP", logindUnit)
}
