package report

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"skerry/node/api"
)

func TestEventsAsTextAndJSON(t *testing.T) {
	at := time.Date(2027, 3, 1, 9, 0, 0, 0, time.Local)
	list := api.AuditList{
		Recording:    true,
		DroppedUntil: map[api.AuditKind]time.Time{"job": at.Add(-time.Hour)},
		Records: []*api.AuditRecord{
			{Kind: "settings", Action: "reload", Details: []string{"+ admins = [wheel]", "- keep_history = 1"}},
			{Kind: "node", Action: "drain", Nodes: "n2", Details: []string{"GPU 3"}, Reason: "ECC\n\x1b[2J\terrors"},
			{Kind: "reservation", Action: "create", Name: "fix", Nodes: "n[1-2]", Start: at, End: at.Add(time.Hour)},
			{Kind: "job", Action: "cancel", Owner: &api.AuditUser{Name: "ann"}, Jobs: []string{"7"}, JobCount: 1},
			{Kind: "job", Action: "hold", Owner: &api.AuditUser{Name: "bob"}, Jobs: []string{"8", "9"}, JobCount: 2},
			{Kind: "backup", Action: "start"},
		},
	}
	for _, record := range list.Records {
		record.At = at
		record.By = &api.AuditUser{Name: "root"}
	}
	list.Records[1].By = nil
	want := `TIME                 USER      EVENT               DETAILS
2027-03-01 09:00:00  root      settings reload     + admins = [wheel]
2027-03-01 09:00:00  root      settings reload     - keep_history = 1
2027-03-01 09:00:00  (skerry)  node drain          n2: GPU 3: ECC\n\x1b[2J\terrors
2027-03-01 09:00:00  root      reservation create  fix on n[1-2], 2027-03-01 09:00 to 2027-03-01 10:00
2027-03-01 09:00:00  root      job cancel          job 7 of ann
2027-03-01 09:00:00  root      job hold            2 jobs of bob (8,9)
2027-03-01 09:00:00  root      backup start        -
The job events up to 2027-03-01 08:00:00 were dropped, to make room for newer ones.
`
	events := NewEvents(list)
	if got := events.Text(noColours); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	const wantJSON = `"kind":"job","action":"cancel","user":"root","owner":"ann","jobs":["7"],"job_count":1}`
	if got, err := json.Marshal(events); err != nil || !strings.Contains(string(got), wantJSON) {
		t.Errorf("got %v and %s", err, got)
	}
}

func TestNoEventsAreExplained(t *testing.T) {
	for recording, want := range map[bool]string{true: "no such events", false: "format 1"} {
		events := NewEvents(api.AuditList{Recording: recording})
		document, _ := json.Marshal(events)
		if !strings.Contains(events.Text(noColours), want) || !strings.HasSuffix(string(document), `"events":[]}`) {
			t.Errorf("got %s and %s", events.Text(noColours), document)
		}
	}
}
