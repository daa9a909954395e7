package task

import (
	"testing"

	"golang.org/x/sys/unix"

	"skerry/job"
)

func TestAJobWithoutALimitOnOpenFilesGetsAModerateOne(t *testing.T) {
	for _, test := range []struct {
		submitters []job.Rlimit
		want       unix.Rlimit
	}{
		{nil, unix.Rlimit{Cur: 131072, Max: 1 << 30}},
		{nil, unix.Rlimit{Cur: 4096, Max: 4096}},
		{[]job.Rlimit{{Resource: unix.RLIMIT_NOFILE, Soft: 1 << 20}}, unix.Rlimit{Cur: 1 << 20, Max: 1 << 30}},
	} {
		limits := chooseRlimits(test.submitters, map[int]uint64{unix.RLIMIT_NOFILE: test.want.Max})
		if got := limits[unix.RLIMIT_NOFILE]; got != test.want {
			t.Errorf("with %v: got %v, want %v", test.submitters, got, test.want)
		}
	}
}
