package uptime

import (
	"crypto/rand"
	"os"
	"strings"
)

// BootID returns a text that is different after each reboot. If the hardware is pretended, or the kernel does not say,
// each call gives a new one, so that a restart of the daemon stands for a reboot.
func BootID(pretend bool) string {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if pretend || err != nil {
		return rand.Text()
	}
	return strings.TrimSpace(string(id)) + " " + startOfInit()
}

// startOfInit tells the boots of a container apart, which all have the id of the host's. It is empty if it is hidden.
func startOfInit() string {
	const startTimeAfterName = 19 // That is the place of starttime among the fields that follow the process's name.
	stat, _ := os.ReadFile("/proc/1/stat")
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) <= startTimeAfterName {
		return ""
	}
	return fields[startTimeAfterName]
}
