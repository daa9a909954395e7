package check

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/godbus/dbus/v5"
)

// checkLogind asks systemd-logind itself, since its default differs between distributions.
func (k *checker) checkLogind() {
	if _, err := os.Stat("/run/systemd/system"); errors.Is(err, fs.ErrNotExist) {
		return
	}
	const remedy = "run `sudo skerry install`, or set RemoveIPC=no in the last file of /etc/systemd/logind.conf.d " +
		"and run `sudo systemctl kill -s HUP systemd-logind`"
	switch removes, err := logindRemovesIPC(); {
	case err != nil:
		k.warn("logind", "it cannot be asked whether a logout deletes jobs' shared memory: "+err.Error(), remedy)
	case removes:
		k.warn("logind", "with RemoveIPC=yes, a user's last logout deletes their running jobs' files in /dev/shm", remedy)
	default:
		k.ok("logind", "a logout leaves jobs' shared memory alone")
	}
}

// logindRemovesIPC is false on a machine that does not run logind.
func logindRemovesIPC() (bool, error) {
	const name = "org.freedesktop.login1"
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	bus, err := dbus.ConnectSystemBus(dbus.WithContext(ctx))
	if errors.Is(err, fs.ErrNotExist) { // Logind cannot run without the bus.
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer bus.Close()
	var runs, removes bool
	err = bus.BusObject().CallWithContext(ctx, "org.freedesktop.DBus.NameHasOwner", 0, name).Store(&runs)
	if err != nil || !runs {
		return false, err
	}
	err = bus.Object(name, "/org/freedesktop/login1").
		CallWithContext(ctx, "org.freedesktop.DBus.Properties.Get", 0, name+".Manager", "RemoveIPC").Store(&removes)
	return removes, err
}
