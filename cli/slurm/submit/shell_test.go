package submit

import (
	"testing"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/sched"
)

func TestAShellsDefaultTimeLimit(t *testing.T) {
	now := time.Unix(1, 0)
	cluster := &api.ClusterView{
		Now:          now,
		Reservations: []job.Reservation{{Name: "course", Start: now, End: now.Add(time.Hour)}},
	}
	cluster.Settings.Policy.Partitions = []sched.Partition{
		{Name: "main", Default: true, DefaultTime: 24 * time.Hour},
		{Name: "short", DefaultTime: time.Hour, MaxTime: 4 * time.Hour},
		{Name: "capped", MaxTime: 2 * time.Hour},
	}
	for name, c := range map[string]struct {
		request job.Request
		want    time.Duration
	}{
		"a longer default":   {job.Request{}, 8 * time.Hour},
		"a shorter default":  {job.Request{Partitions: []string{"short"}}, time.Hour},
		"a shorter maximum":  {job.Request{Partitions: []string{"main", "capped"}}, 2 * time.Hour},
		"--time-min":         {job.Request{TimeMin: 10 * time.Hour}, 10 * time.Hour},
		"a near deadline":    {job.Request{Deadline: now.Add(time.Hour)}, 0},
		"a distant deadline": {job.Request{Deadline: now.Add(100 * time.Hour)}, 8 * time.Hour},
		"a reservation":      {job.Request{Reservation: "course"}, 0},
	} {
		if got := shellTimeLimit(&c.request, cluster); got != c.want {
			t.Errorf("with %s it is %s, want %s", name, got, c.want)
		}
	}
}
