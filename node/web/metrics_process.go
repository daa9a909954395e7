package web

// This file measures the daemon that is scraped. The names are those that Prometheus's own libraries use, so that
// common dashboards and rules work. The library itself would add to the start of every command.

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

var processStart = time.Now()

func (m metrics) addProcess() {
	m.addGauge("process_start_time_seconds", "When this daemon started.", float64(processStart.Unix()))
	m.addGauge("go_goroutines", "This daemon's goroutines.", float64(runtime.NumGoroutine()))
	var usage unix.Rusage
	if unix.Getrusage(unix.RUSAGE_SELF, &usage) == nil {
		used := time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		m.addCounter("process_cpu_seconds_total", "CPU time that this daemon has used.", used.Seconds())
	}
	if bytes, known := residentBytes(); known {
		m.addGauge("process_resident_memory_bytes", "This daemon's resident memory.", float64(bytes))
	}
	if files, err := os.ReadDir("/proc/self/fd"); err == nil {
		m.addGauge("process_open_fds", "Files and connections that this daemon has open.", float64(len(files)))
	}
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil {
		m.addGauge("process_max_fds", "How many it may have open.", float64(limit.Cur))
	}
}

func residentBytes() (bytes int, known bool) {
	sizes, _ := os.ReadFile("/proc/self/statm") // Without the file there are no fields.
	fields := strings.Fields(string(sizes))
	if len(fields) < 2 {
		return 0, false
	}
	pages, err := strconv.Atoi(fields[1])
	return pages * os.Getpagesize(), err == nil
}
