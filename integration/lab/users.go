package lab

import "fmt"

// NameUsers gives the host these users, with the uids from 4001 up. It must come before its daemon starts.
func (h *Host) NameUsers(names ...string) {
	h.t.Helper()
	script := "cp /etc/passwd /run/passwd; mount --bind /run/passwd /etc/passwd\n"
	for i, name := range names {
		script += fmt.Sprintf("echo %s:x:%d:%[2]d::%s:/bin/sh >>/run/passwd\n", name, 4001+i, h.network.Path("work"))
	}
	h.Must(script)
}
