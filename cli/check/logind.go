package check

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/godbus/dbus/v5"
)

// These name systemd-logind on the system bus.
const (
	logindName = "org.freedesktop.login1"
	logindPath = "/org/freedesktop/login1"
)

// checkLogind finds out whether a user's last logout would delete the shared memory of their running jobs.
// It asks systemd-logind itself, since the default differs between distributions.
func (c *checker) checkLogind(ctx context.Context) {
	if _, err := os.Stat("/run/systemd/system"); errors.Is(err, fs.ErrNotExist) {
		return
	}
	const remedy = "run `sudo skerry install`, or set RemoveIPC=no in the last file of /etc/systemd/logind.conf.d " +
		"and run `sudo systemctl kill -s HUP systemd-logind`"
	removes, err := logindRemovesIPC(ctx)
	switch {
	case err != nil:
		c.warn("logind", "it cannot be asked whether a logout deletes jobs' shared memory: "+err.Error(), remedy)
	case removes:
		const what = "with RemoveIPC=yes, a user's last logout deletes their running jobs' files in /dev/shm"
		c.warn("logind", what, remedy)
	default:
		c.ok("logind", "a logout leaves jobs' shared memory alone")
	}
}

// logindRemovesIPC returns false on a machine that does not run logind.
func logindRemovesIPC(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	bus, err := dbus.ConnectSystemBus(dbus.WithContext(ctx))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil // Logind cannot run without the bus.
	}
	if err != nil {
		return false, err
	}
	defer bus.Close()

	// Asking logind directly would start it, and a check must change nothing.
	var runs bool
	err = bus.BusObject().CallWithContext(ctx, "org.freedesktop.DBus.NameHasOwner", 0, logindName).Store(&runs)
	if err != nil || !runs {
		return false, err
	}
	var removes bool
	logind := bus.Object(logindName, logindPath)
	answer := logind.CallWithContext(ctx, "org.freedesktop.DBus.Properties.Get", 0, logindName+".Manager", "RemoveIPC")
	err = answer.Store(&removes)
	return removes, err
}
