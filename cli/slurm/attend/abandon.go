package attend

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// abandonment says why the command gives up its job after err, to complete "Job 7 was ended because".
// It is empty if the user chose that, with a key such as Ctrl-C.
func (a *attendant) abandonment(err error) string {
	sig, interrupted := errors.AsType[interruption](err)
	switch {
	case errors.Is(err, errBusy):
		return fmt.Sprintf("there was no room for it in the time that %s --immediate allowed", a.name)
	case !interrupted:
		return fmt.Sprintf("its %s could not go on: %v", a.name, err)
	case sig == interruption(unix.SIGINT) || sig == interruption(unix.SIGQUIT):
		return ""
	case sig == interruption(unix.SIGHUP):
		return fmt.Sprintf("the terminal of its %s was closed", a.name)
	}
	return fmt.Sprintf("its %s got %s", a.name, unix.SignalName(unix.Signal(sig)))
}
