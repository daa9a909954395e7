package integration

import (
	"encoding/json"
	"slices"
	"testing"

	"skerry/integration/lab"
	"skerry/node/report"
)

func TestEventsSayWhoDidWhatAndOutlastTheLeader(t *testing.T) {
	t.Parallel()
	const admins = `admins = "nogroup"`
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), Top: admins + "\nmail_command = 'true password1'"})
	root := c.Host(c.Other(c.AwaitLeader("n1", 3).Leader))
	root.Must("chmod 777 .")
	admin := root.As(65534)
	ann := root.As(4001)
	// These are the last three columns, with single spaces.
	const columns = " | tail -n +2 | cut -c22- | tr -s ' '"

	id := ann.Submit("-H --wrap true")
	ann.Must("scancel " + ann.Submit("-H --wrap true"))
	root.As(4002).Refuses("scontrol release "+id, "denied")
	admin.Must("scontrol update JobId=" + id + " MailUser=password2@example.org TimeLimit=5; scancel " + id)
	ann.Prints("skerry events --user 4001"+columns,
		"nobody job update job "+id+" of 4001: mail_user, time_limit=5:00\nnobody job cancel job "+id+" of 4001")
	ann.Prints("skerry events --user 4002", "There are no such events.")

	admin.Must("scontrol update NodeName=n[1,3] State=DRAIN Reason='new fan'; " +
		"scontrol create reservation ReservationName=fix Nodes=n2 StartTime=2099-01-01 Duration=60 Flags=MAINT")
	ann.Prints("skerry events -u nobody --node 'n[3,5]'"+columns, "nobody node drain n[1,3]: new fan")
	admin.Must("skerry backup saved")
	c.Configure(lab.Options{
		Top:    admins + "\nmail_command = 'true password3'\nkill_wait = '9s'",
		Tables: "[[nodes]]\nnames = 'n2'\nhealth_command = 'echo password4; false'",
	})
	admin.Must("skerry reload")
	root.ComesToSay("skerry events --node n2", "n2: password4, says the health command")

	changeLeader(c)
	ann.Prints("skerry events --user nobody --since now-1hour"+columns+" | tail -n +4",
		`nobody reservation create fix on n2, 2099-01-01 00:00 to 2099-01-01 01:00: maintenance
nobody backup start -
nobody settings reload ~ kill_wait = 0:09 (was 0:30)
nobody settings reload + nodes[2].health_command = (hidden)
nobody settings reload + nodes[2].names = n2
nobody settings reload ~ mail_command = [(hidden)] (has changed)`)
	ann.Prints("skerry events | grep -c 'health fail.*the health command failed'", "1")
	ann.Prints("{ skerry events; skerry events --json; } | grep -c password || true", "0")
	root.Prints("skerry events --json | grep -o 'password.'", "password4")

	var all report.Events
	if err := json.Unmarshal([]byte(ann.Must("skerry events --json")), &all); err != nil {
		t.Fatal(err)
	}
	leader := c.AwaitLeader("n1", 3).Leader
	isAnElection := func(e report.EventsLine) bool { return e.Kind == "leader" && e.Nodes == leader }
	if !slices.ContainsFunc(all.Events, isAnElection) {
		t.Errorf("the election of %s is not among %+v", leader, all)
	}
	ann.Prints("skerry events --until 2020-01-01", "There are no such events.")
	ann.Refuses("skerry events --since soon", "--since")
	ann.Refuses("skerry events --since 2030-01-01 --until 2020-01-01", "is empty")
	ann.Refuses("skerry events --node 'n[1-'", "--node")
	ann.Refuses("skerry events --node ''", "names no node")
}
