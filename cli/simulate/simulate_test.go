package simulate

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"skerry/sched"
)

func line(number, submit, run, size, limit, user int) string {
	const format = "%d %d -1 %d %d -1 -1 %d %d -1 1 %d -1 -1 -1 -1 -1 -1\n"
	return fmt.Sprintf(format, number, submit, run, size, size, limit, user)
}

// simulate runs the command on a log, and returns what it prints and the schedule.
func simulate(t *testing.T, name string, log []byte, args ...string) (out, schedule string, err error) {
	dir := t.TempDir()
	path := filepath.Join(dir, name)
	schedulePath := filepath.Join(dir, "schedule")
	if err := os.WriteFile(path, log, 0o600); err != nil {
		t.Fatal(err)
	}
	var printed bytes.Buffer
	cmd := Command()
	cmd.Writer = &printed
	err = cmd.Run(context.Background(), append([]string{"simulate", path, "--schedule", schedulePath}, args...))
	if err != nil {
		return "", "", err
	}
	written, err := os.ReadFile(schedulePath)
	return printed.String(), string(written), err
}

// Job 3 can be backfilled, job 4 runs past its limit, and job 5 is wider than the machine.
var smallLog = "; MaxProcs: 4\n" +
	line(1, 0, 100, 3, 100, 1) +
	line(2, 1, 50, 4, 60, 2) +
	line(3, 2, 20, 1, 90, 3) +
	line(4, 3, 900, 1, 200, 3) +
	line(5, 4, 10, 5, 10, 1)

func TestCommand(t *testing.T) {
	var zipped bytes.Buffer
	z := gzip.NewWriter(&zipped)
	if _, err := z.Write([]byte(smallLog)); err != nil {
		t.Fatal(err)
	}
	if err := z.Close(); err != nil {
		t.Fatal(err)
	}
	for name, log := range map[string][]byte{
		"plain.swf":   []byte(smallLog),
		"log.swf.gz":  zipped.Bytes(),
		"windows.swf": []byte("\uFEFF" + strings.ReplaceAll(smallLog, "\n", "\r\n")),
	} {
		out, schedule, err := simulate(t, name, log, "--policy", "easy", "--json")
		const figures = `"jobs":4,"dropped":1,"mean_wait_minutes":1.025,`
		if err != nil || schedule != "1,0\n2,100\n3,2\n4,150\n" || !strings.Contains(out, figures) {
			t.Errorf("%s: %v\n%s%s", name, err, out, schedule)
		}
	}
	out, schedule, err := simulate(t, "log.swf", []byte(smallLog), "--policy", "fcfs")
	const slowdown = "mean bounded slowdown  3.5\n"
	if err != nil || schedule != "1,0\n2,100\n3,150\n4,150\n" || !strings.Contains(out, slowdown) {
		t.Errorf("%v\n%s%s", err, out, schedule)
	}
}

func TestBadInput(t *testing.T) {
	for _, c := range []struct{ name, log, policy, want string }{
		{"a.swf", smallLog, "best", "set --policy"},
		{"a.swf.gz", smallLog, "easy", "drop .gz"},
		{"a.swf", line(1, 0, 1, 1, 1, 1), "easy", "MaxProcs"},
		{"a.swf", "; MaxProcs: 99999999999\n", "easy", "MaxProcs"},
		{"a.swf", "; MaxProcs: 4\n", "easy", "none of its 0 jobs"},
		{"a.swf", smallLog + "6 7 8\n", "easy", "line 7: a job has 18 fields, not 3"},
		{"a.swf", strings.Replace(smallLog, "900", "NaN", 1), "easy", "line 5: field 4"},
	} {
		_, _, err := simulate(t, c.name, []byte(c.log), "--policy", c.policy)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

// generate makes a log that keeps a machine about 80% busy. Each user's jobs run about equally long.
func generate(jobs, processors int) *trace {
	t := &trace{processors: processors}
	random := rand.New(rand.NewPCG(3, 4))
	now := int64(0)
	for i := range jobs {
		user := random.IntN(20)
		r := traceJob{number: int64(i + 1), submitTime: now, user: uint32(user)}
		r.processors = int(math.Pow(float64(processors), random.Float64()))
		r.runTime = int64(30 * math.Pow(1.35, float64(user)) * (0.5 + random.Float64()))
		r.timeLimit = r.runTime * int64(1+random.IntN(8))
		t.jobs = append(t.jobs, r)
		now += int64(random.ExpFloat64() * 480)
	}
	return t
}

func mustReplay(t *testing.T, tr *trace, order sched.Order) []int64 {
	starts, err := replay(context.Background(), tr, order)
	if err != nil {
		t.Fatal(err)
	}
	return starts
}

// referenceEASY is EASY backfilling as published, on a bare count of processors.
func referenceEASY(t *trace) []int64 {
	starts := make([]int64, len(t.jobs))
	free := t.processors
	var running, waiting []int
	for next := 0; next < len(t.jobs) || len(waiting) > 0; {
		now := int64(math.MaxInt64)
		if next < len(t.jobs) {
			now = t.jobs[next].submitTime
		}
		for _, i := range running {
			now = min(now, starts[i]+t.jobs[i].runTime)
		}
		running = slices.DeleteFunc(running, func(i int) bool {
			ended := starts[i]+t.jobs[i].runTime == now
			if ended {
				free += t.jobs[i].processors
			}
			return ended
		})
		for ; next < len(t.jobs) && t.jobs[next].submitTime == now; next++ {
			waiting = append(waiting, next)
		}
		shadow := int64(math.MaxInt64)
		spare := 0
		due := func(i int) int64 { return starts[i] + t.jobs[i].timeLimit }
		waiting = slices.DeleteFunc(waiting, func(i int) bool {
			j := t.jobs[i]
			long := now+j.timeLimit > shadow
			if j.processors <= free && (!long || j.processors <= spare) {
				starts[i] = now
				free = free - j.processors
				running = append(running, i)
				if long {
					spare -= j.processors
				}
				return true
			}
			if shadow == math.MaxInt64 {
				slices.SortFunc(running, func(a, b int) int { return cmp.Compare(due(a), due(b)) })
				spare = free - j.processors
				for _, r := range running {
					if spare < 0 || due(r) == shadow {
						shadow = due(r)
						spare = spare + t.jobs[r].processors
					}
				}
			}
			return false
		})
	}
	return starts
}

func checkAgainstReference(t *testing.T, tr *trace) {
	easy := mustReplay(t, tr, sched.EASY)
	if !slices.Equal(easy, referenceEASY(tr)) {
		t.Error("EASY does not give the reference's schedule")
	}
	defaultSlowdown := measure(tr, "", mustReplay(t, tr, "")).Slowdown
	easySlowdown := measure(tr, "", easy).Slowdown
	if defaultSlowdown > 0.8*easySlowdown {
		t.Errorf("the default's slowdown is %.1f, against EASY's %.1f", defaultSlowdown, easySlowdown)
	}
}

func TestAGeneratedLog(t *testing.T) { checkAgainstReference(t, generate(3000, 64)) }

func TestOtherUsersDoNotWaitBehindAThousandOlderJobs(t *testing.T) {
	const run = 1800
	const days = 86400
	for _, order := range []sched.Order{sched.FairShort, sched.FairAge} {
		tr := &trace{processors: 4}
		for range 1000 {
			tr.jobs = append(tr.jobs, traceJob{runTime: run, timeLimit: run, processors: 1, user: 1})
		}
		sizes := []int{1, 1, 2, 4}
		for i, submit := range []int64{100, 3 * days, 3 * days, 4 * days} {
			tr.jobs = append(tr.jobs, traceJob{
				submitTime: submit + 1, runTime: 4 * run, timeLimit: days, processors: sizes[i], user: 2,
			})
		}
		for i, start := range mustReplay(t, tr, order)[1000:] {
			if wait := start - tr.jobs[1000+i].submitTime; wait > run {
				t.Errorf("%s: the other user's job %d waits %d s", order, i, wait)
			}
		}
	}
}
