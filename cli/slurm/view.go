package slurm

import (
	"cmp"
	"fmt"
	"strconv"
	"sync"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/usage"
	"skerry/topology"
)

// view is what every row of one listing is printed with.
type view struct {
	now        time.Time // The cluster's, in the caller's time zone.
	cluster    string
	timeFormat string
	// unit is the one that sizes are forced into; zero picks the largest that is exact.
	unit      job.Bytes
	noConvert bool
	// nodes is asked only for what a job's record cannot say. It is empty if the cluster does not answer.
	nodes func() []api.Node
}

func (c *call) newView(now time.Time) *view {
	return &view{now: now.In(c.now.Location()), timeFormat: c.getenv("SLURM_TIME_FORMAT"), nodes: sync.OnceValue(func() []api.Node {
		cluster, _ := c.loadCluster()
		return cluster.Nodes
	})}
}

func (c *call) viewOf(list api.JobList) *view {
	v := c.newView(list.Now)
	v.cluster = list.Cluster
	return v
}

// moment writes a time, or the word that the command has for none.
func (v *view) moment(t time.Time, none string) string {
	if t.IsZero() {
		return none
	}
	return formatMoment(t, v.now, v.timeFormat)
}

const sizeLetters = "KMGTP"

// size writes an amount that Slurm keeps in the given unit: "500M", "2G", "1.50G" or "303604K".
func (v *view) size(b, unit job.Bytes) string {
	if b == 0 {
		return "0"
	}
	b = (b + unit - 1) / unit * unit
	switch {
	case v.noConvert && unit < topology.MiB:
		return itoa(b)
	case v.unit != 0:
		unit = v.unit
	case !v.noConvert:
		for unit < topology.PiB && b >= unit*1024 && b%(unit*512) == 0 {
			unit *= 1024
		}
	}
	at := 0
	for topology.KiB<<(10*at) < unit {
		at++
	}
	if b%unit == 0 {
		return itoa(b/unit) + sizeLetters[at:at+1]
	}
	return fmt.Sprintf("%.2f%c", float64(b)/float64(unit), sizeLetters[at])
}

func (v *view) memory(b job.Bytes) string { return v.size(b, topology.MiB) }

// resources lists an amount as squeue and scontrol do.
func (v *view) resources(a job.Amount, billed bool) string {
	text := "cpu=" + itoa(a.CPUs)
	if a.Memory > 0 {
		text += ",mem=" + v.memory(a.Memory)
	}
	if a.Nodes > 0 {
		text += ",node=" + itoa(a.Nodes)
	}
	if billed {
		text += ",billing=" + itoa(a.CPUs)
	}
	if a.GPUs > 0 {
		text += ",gres/gpu=" + itoa(a.GPUs)
	}
	return text
}

func itoa[N ~int | ~int64 | ~uint32](n N) string { return strconv.FormatInt(int64(n), 10) }

func orNull(text string) string { return cmp.Or(text, "(null)") }

// countOr writes a count, or the word for one that was not given.
func countOr(n int, none string) string {
	if n == 0 {
		return none
	}
	return itoa(n)
}

func bit(on bool) string {
	if on {
		return "1"
	}
	return "0"
}

// clock writes a duration as sacct and scontrol do: "00:05:00" or "2-12:00:00".
func clock(d time.Duration) string { return clockOfSeconds(int64(d / time.Second)) }

func cpuClock(t usage.CPUTime) string { return clockOfSeconds(int64(t / usage.Second)) }

func clockOfSeconds(s int64) string {
	if s < 86400 {
		return fmt.Sprintf("%02d:%02d:%02d", s/3600, s/60%60, s%60)
	}
	return job.FormatSeconds(s)
}

// limitOr writes a time limit, or the word for none.
func limitOr(d time.Duration, format func(time.Duration) string, none string) string {
	if d <= 0 {
		return none
	}
	return format(d)
}

func fraction(value float64, digits int) string { return strconv.FormatFloat(value, 'f', digits, 64) }

func seconds(d time.Duration) string { return itoa(d / time.Second) }

func yesNo(yes bool) string {
	if yes {
		return "YES"
	}
	return "NO"
}
