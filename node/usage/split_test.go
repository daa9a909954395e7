package usage

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata" // The machine may have no zones.

	"pgregory.net/rapid"

	"skerry/job"
)

func sum(runs []*job.Job, period Period, zone *time.Location, by ...Dimension) ([]Line, Total) {
	for i, j := range runs {
		j.ID = job.ID(i + 1)
	}
	sums := NewAccumulator(period, by, zone)
	sums.Add(runs, period.End)
	return sums.Sums()
}

// describe gives each line's names, runs, CPU-hours and GPU-hours.
func describe(lines []Line, by ...Dimension) string {
	var texts []string
	for _, line := range lines {
		var names []string
		for _, dimension := range by {
			names = append(names, line.Key.Name(dimension))
		}
		texts = append(texts, fmt.Sprintf("%s %d %g %g", names, line.Runs, line.CPUHours, line.GPUHours))
	}
	return strings.Join(texts, ", ")
}

func zoneNamed(t *testing.T, name string) *time.Location {
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func card(model string, amount int64) job.PoolAlloc {
	return job.PoolAlloc{Pool: job.Pool{Resource: job.GPU, Model: model, Size: 4}, Amount: amount}
}

func withCards(j *job.Job, cards ...job.PoolAlloc) *job.Job {
	j.Allocation[0].GPUs = make([]int, len(cards))
	j.Allocation[0].Pools = cards
	return j
}

func TestMonthsAreThoseOfTheZone(t *testing.T) {
	for _, c := range []struct{ zone, from, to, want string }{
		// March lacks an hour, and October has one more.
		{
			"Europe/Berlin", "2026-02-28 23:00", "2026-04-01 02:00",
			"[2026-02] 1 4 1, [2026-03] 1 2972 743, [2026-04] 1 8 2",
		},
		{"Europe/Berlin", "2026-10-01 00:00", "2026-11-01 00:00", "[2026-10] 1 2980 745"},
		{"Asia/Tokyo", "2026-12-31 22:00", "2027-01-01 01:00", "[2026-12] 1 8 2, [2027-01] 1 4 1"},
		{"Asia/Tokyo", "2026-05-01 00:00", "2026-05-01 00:00", "[2026-05] 1 0 0"},
		// The first of these months has no midnight at its start, and the second has two.
		{"America/Asuncion", "2023-09-30 22:00", "2023-10-01 02:00", "[2023-09] 1 8 2, [2023-10] 1 4 1"},
		{"America/Havana", "2020-10-31 22:00", "2020-11-01 02:00", "[2020-10] 1 8 2, [2020-11] 1 12 3"},
	} {
		zone := zoneNamed(t, c.zone)
		j := run("ada", 0, 1)
		j.Started, _ = time.ParseInLocation("2006-01-02 15:04", c.from, zone)
		j.Ended, _ = time.ParseInLocation("2006-01-02 15:04", c.to, zone)
		lines, all := sum([]*job.Job{j}, Period{End: at(0).AddDate(5, 0, 0)}, zone, Month)
		for i := range lines {
			lines[i].CPUHours = math.Round(lines[i].CPUHours*1e6) / 1e6
			lines[i].GPUHours = math.Round(lines[i].GPUHours*1e6) / 1e6
		}
		if got := describe(lines, Month); got != c.want || all.Runs != 1 {
			t.Errorf("%s from %s: got %s, with %d runs in all; want %s", c.zone, c.from, got, all.Runs, c.want)
		}
	}
}

func TestARunIsDividedAmongItsGPUModels(t *testing.T) {
	runs := []*job.Job{
		withCards(run("ada", 0, 2), card("a100", 4), card("t4", 4), card("a100", 4), card("a100", 4)),
		withCards(run("ada", 0, 1), card("t4", 1)),
		withCards(run("ada", 0, 5)),
		run("ada", 0, 3), // Its card has no model on record.
	}
	lines, all := sum(runs, Period{End: at(9)}, time.UTC, GPU)
	want := "[] 1 20 0, [unknown] 1 12 3, [a100] 1 6 6, [t4] 2 6 2.25"
	if got := describe(lines, GPU); got != want || all.Runs != 4 || all.GPUModels != "a100 t4" {
		t.Errorf("got %s and %+v, want %s", got, all, want)
	}
}

func TestLinesAreSortedByEachDimensionInTurn(t *testing.T) {
	in := func(group, partition string, j *job.Job) *job.Job {
		j.User.Group = group
		j.User.GID = 7
		j.Partition = partition
		return j
	}
	runs := []*job.Job{
		in("bio", "main", run("ada", 0, 4)),
		in("vision", "debug", run("bob", 0, 2)),
		in("vision", "main", run("eve", 0, 3)),
		in("", "main", run("ada", 0, 1)),
	}
	lines, _ := sum(runs, Period{End: at(9)}, time.UTC, Group, Partition)
	want := "[vision main] 1 12 3, [vision debug] 1 8 2, [bio main] 1 16 4, [7 main] 1 4 1"
	if got := describe(lines, Group, Partition); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheLinesOfAnyDimensionsAddUpToTheSameTotal(t *testing.T) {
	zone := zoneNamed(t, "America/Asuncion")
	rapid.Check(t, func(t *rapid.T) {
		const year = -3 * 365 * 24 // The hours from at(0) to the start of a year with clock changes.
		hour := rapid.IntRange(year, year+365*24)
		var runs []*job.Job
		for range 4 {
			from := hour.Draw(t, "from")
			j := run(rapid.SampledFrom([]string{"ada", "bob"}).Draw(t, "user"), from, max(from, hour.Draw(t, "to")))
			j.SuspendedFor = j.Ended.Sub(j.Started) / 4
			cards := []job.PoolAlloc{card("a100", 4), card("t4", 4), card("t4", 1), card("", 4)}
			runs = append(runs, withCards(j, rapid.SliceOfN(rapid.SampledFrom(cards), 0, 3).Draw(t, "cards")...))
		}
		start := at(hour.Draw(t, "start"))
		period := Period{Start: start, End: start.AddDate(0, 5, 0)}
		by := rapid.Permutation(Dimensions()).Draw(t, "by")[:rapid.IntRange(1, 6).Draw(t, "dimensions")]

		var want Total
		for _, j := range runs {
			want = want.Plus(Clip(j, period, period.End))
		}
		lines, got := sum(runs, period, zone, by...)
		for field, value := range reflect.ValueOf(got).Fields() {
			wanted := reflect.ValueOf(want).FieldByIndex(field.Index)
			if !value.Equal(wanted) && (!value.CanFloat() || math.Abs(value.Float()-wanted.Float()) > 1e-6) {
				t.Fatalf("%s is %v, want %v", field.Name, value, wanted)
			}
		}
		if slices.ContainsFunc(lines, func(line Line) bool { return line.Runs == 0 }) {
			t.Fatalf("a line has no runs: %s", describe(lines, by...))
		}
	})
}

func TestEveryCountOfHoursIsScaled(t *testing.T) {
	var total Total
	for _, value := range reflect.ValueOf(&total).Elem().Fields() {
		if value.CanFloat() {
			value.SetFloat(2)
		}
	}
	for field, value := range reflect.ValueOf(total.scaled(0.5)).Fields() {
		if value.CanFloat() && value.Float() != 1 {
			t.Errorf("%s is not scaled", field.Name)
		}
	}
}
