package integration

import (
	"fmt"
	"strings"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

func TestOutputAndCommandsReachOnlyOwnersAndAdmins(t *testing.T) {
	t.Parallel()
	testneed.Programs(t, "curl")
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2), Unstarted: true})
	c.Write("bin/private-prolog", "#!/bin/sh\necho private-word; exit 1\n")
	c.Configure(lab.Options{Top: "admins = \"5000\"\nmail_command = \"true private-mail\"", Tables: fmt.Sprintf(`
[[nodes]]
names = "n1"
prolog = %q
[[nodes]]
names = "n2"
health_command = "! cat %s 2>/dev/null"
health_interval = "1s"
[web]
listen = "127.0.0.1:7681"
hosts = "status.lab.example"`, c.Path("bin/private-prolog"), c.Path("work/complaint"))})
	c.StartDaemons()
	c.AwaitIdle()
	root := c.Host("n1")
	ann := root.As(4001)
	bob := root.As(4002)
	admin := root.As(4003, 5000)

	ann.Refuses("srun -w n2 -J lost /private-program", "private-program")
	root.Must("echo private-health >complaint")
	ann.Submit("-w n1 --wrap true")
	admin.ComesToSay("skerry status", "private-word", "private-health")
	bob.Submit("-N2 --wrap true")
	admin.Says("skerry why 3", "private-word", "private-health")
	ann.Says("skerry why 1", "private-program")
	bob.Says("skerry why 3", "the prolog failed", "the health command failed")

	const get = "curl -sSf 127.0.0.1:7681"
	views := []string{"skerry status --json", "sinfo -R -o %E", "scontrol show node", "scontrol show config"}
	for _, path := range []string{"/", "/metrics", "/api/v1/status", "/api/v1/nodes", "/api/v1/jobs"} {
		views = append(views, get+path)
	}
	for _, id := range []string{"1", "2", "3"} {
		views = append(views, "skerry why "+id, "skerry show --json "+id, get+"/jobs/"+id,
			get+"/api/v1/jobs/"+id+"/why")
	}
	for _, view := range views {
		if text := bob.Must(view); strings.Contains(text, "private") {
			t.Errorf("%s shows what is private:\n%s", view, text)
		}
	}

	own := []string{"localhost:8000", "[::1]", "n1", "N2:7681", "status.lab.example", c.Host("n2").Address}
	for _, host := range own {
		bob.Prints(get+"/healthz -H 'Host: "+host+"'", "ok")
	}
	for _, host := range []string{"other.example", "n1.other.example", "localhost.other.example:7681"} {
		bob.Says("curl -si 127.0.0.1:7681/api/v1/jobs -H 'Host: "+host+"'", " 421 ", "hosts under [web]")
	}
}
