package interactive

import (
	"strings"
	"testing"
	"time"

	"skerry/job"
)

func TestTheDetachKeyIsFoundInEachEncoding(t *testing.T) {
	for keys, detaches := range map[string]bool{
		"ls\x1cmore": true, "ls\x1b[27;5;92~": true, "ls\x1b[92;5u": true, "ls\x1b[92;133:1u": true,
		`ls\`: false, "ls\x1b[92;5:3u": false, "ls\x1b[92;2u": false,
	} {
		want := keys
		if detaches {
			want = "ls"
		}
		if before, found := cutAtDetachKey([]byte(keys)); found != detaches || string(before) != want {
			t.Errorf("%q gives %q and %v", keys, before, found)
		}
	}
}

func TestWarningsFollowTheTimeLimit(t *testing.T) {
	j := &job.Job{ID: 7, Started: time.Unix(1, 0)}
	var told warnings
	for _, c := range []struct {
		limit, elapsed time.Duration
		want           string
	}{
		{time.Hour, 49 * time.Minute, ""},
		{time.Hour, 50 * time.Minute, "ends in 10:00"},
		{time.Hour, 55 * time.Minute, ""},
		{time.Hour, 59 * time.Minute, "ends in 1:00"},
		{2 * time.Hour, 59 * time.Minute, ""},
		{2 * time.Hour, 115 * time.Minute, "ends in 5:00"},
		{0, 200 * time.Minute, ""},
		{time.Minute, 29 * time.Second, ""},
		{time.Minute, 30 * time.Second, "ends in 0:30"},
	} {
		j.TimeLimit = c.limit
		due, pause := told.update(j, j.Started.Add(c.elapsed))
		got := strings.Join(due, "")
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") || pause <= 0 {
			t.Errorf("after %s of %s it says %q, and waits %s", c.elapsed, c.limit, got, pause)
		}
	}
}
