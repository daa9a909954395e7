package tuning

import "os"

// monitorTimerSlack is one millisecond, in nanoseconds.
const monitorTimerSlack = "1000000"

// slowMonitorThread lets the kernel put off the timer of the runtime's monitor thread (sysmon). It needs root, and
// otherwise changes nothing.
//
// While a process has work, that thread wakes every 20 µs. skerry's daemons do a little work very often, so they
// would pay for those wake-ups nearly all the time. Job arrays run 15% slower without this.
//
// The threads that the monitor starts inherit the setting, so package spawn undoes it for jobs.
func slowMonitorThread() {
	threads, err := os.Open("/proc/self/task")
	if err != nil {
		return
	}
	defer threads.Close()
	// The kernel lists threads in the order of their creation, and the monitor comes right after the main thread.
	ids, _ := threads.Readdirnames(2)
	if len(ids) < 2 {
		return
	}
	monitor := ids[1]
	_ = os.WriteFile("/proc/"+monitor+"/timerslack_ns", []byte(monitorTimerSlack), 0)
}
