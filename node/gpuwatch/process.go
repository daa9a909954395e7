package gpuwatch

import (
	"errors"
	"os/user"
	"strconv"

	"golang.org/x/sys/unix"
)

// userOfProcess is the real findUser. A process that /proc hides from the daemon belongs to "another user".
func userOfProcess(pid int) (name string, exists bool) {
	var stat unix.Stat_t
	if unix.Stat("/proc/"+strconv.Itoa(pid), &stat) != nil {
		if errors.Is(unix.Kill(pid, 0), unix.EPERM) {
			return "another user", true
		}
		return "", false
	}
	uid := strconv.FormatUint(uint64(stat.Uid), 10)
	if account, err := user.LookupId(uid); err == nil {
		return account.Username, true
	}
	return "uid " + uid, true
}
