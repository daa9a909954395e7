package contract

import (
	"time"

	"golang.org/x/sys/unix"
)

// BootClock is the time since boot, sleep included. It never steps, and all processes of a node agree on it.
func BootClock() time.Duration {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &now); err != nil {
		panic(err) // Every kernel that Go runs on has this clock.
	}
	return time.Duration(now.Nano())
}
