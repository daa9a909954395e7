package tuning

import "os"

// slowMonitor lets the kernel put off the timer of the runtime's monitor thread by a millisecond. Without root it changes nothing.
//
// While a process has work, that thread wakes every 20 µs. skerry's daemons do a little work very
// often, so on a virtual machine those wake-ups were an eighth of their CPU time.
// The threads that it makes inherit the setting, so package spawn undoes it for jobs.
func slowMonitor() {
	threads, err := os.Open("/proc/self/task")
	if err != nil {
		return
	}
	defer threads.Close()
	// The kernel lists threads as they were made, and the monitor is the first that the runtime makes.
	if ids, _ := threads.Readdirnames(2); len(ids) == 2 {
		_ = os.WriteFile("/proc/"+ids[1]+"/timerslack_ns", []byte("1000000"), 0)
	}
}
