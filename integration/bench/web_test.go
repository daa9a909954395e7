//go:build long

package bench

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"skerry/integration/lab"
	"skerry/node/api"
)

const (
	pageTarget = 300 * time.Millisecond
	openPages  = 50
)

// BenchmarkWeb times each page on a node that is not the leader, and then scheduling with and without open pages.
func BenchmarkWeb(b *testing.B) {
	for _, waiting := range []int{10_000, 100_000} {
		ended := 10 * waiting
		b.Run(fmt.Sprintf("%d-waiting-%d-ended", waiting, ended), func(b *testing.B) {
			c := startInstitute(b, ended, "[[nodes]]\nnames = \"head2,login\"\nvoter = false")
			login := c.Host("login")
			first := fillQueue(b, c, waiting)
			pages := map[string]string{
				"front":        "/",
				"jobs":         "/jobs",
				"jobs-far":     fmt.Sprint("/jobs?skip=", waiting-100),
				"history-far":  "/jobs?before=1000",
				"rare-name":    fmt.Sprint("/jobs?q=-", ended/10+1),
				"no-such-name": "/jobs?q=Nothing",
				"id":           fmt.Sprint("/jobs?q=", ended/5),
				"user-state":   "/jobs?q=gus&state=failed",
				"waiting-job":  fmt.Sprint("/jobs/", first+waiting/2),
				"ended-job":    fmt.Sprint("/jobs/", ended/5),
				"array":        "/jobs/1",
				"node":         "/nodes/gpu01?days=30",
				"usage":        "/usage",
				"csv":          "/usage.csv?by=user,month",
			}
			figures := map[string]float64{}
			var paths []string
			for name, path := range pages {
				took, busy := timePage(c, path)
				b.Logf("%s takes %v, with %v of CPU time", name, took, busy)
				figures[name+"-ms"] = took.Seconds() * 1000
				if name != "csv" { // Nobody keeps that open.
					paths = append(paths, path)
				}
				if took > pageTarget {
					b.Errorf("%s takes %v", path, took)
				}
			}
			slices.Sort(paths)

			schedule := func(suffix string) {
				const submit = "sbatch -W --comment=0s -t 1 -w gpu03 --wrap true"
				user := login.As(4002)
				figures["job-"+suffix+"-ms"] = medianMillis(func() { user.Must(submit) }, nil)
				const elements = 500
				array := func() { user.Must(fmt.Sprint(submit, " -a 1-", elements)) }
				figures["jobs/s-"+suffix] = elements * 1000 / medianMillis(array, nil)
			}
			schedule("before")
			closePages := keepPagesOpen(login.HTTP(), paths)
			schedule("watched")
			const watching = 20 * time.Second
			earlier := cpuTime(c.PID("head1"))
			time.Sleep(watching)
			figures["leader-%-of-core"] = 100 * (cpuTime(c.PID("head1")) - earlier).Seconds() / watching.Seconds()
			closePages()
			schedule("after")
			b.Log(figures) // A benchmark that fails reports none.
			report(b, figures)
		})
	}
}

// fillQueue occupies the CPU nodes, queues so many separate jobs for them, and returns the id of the first.
func fillQueue(b *testing.B, c *lab.Cluster, waiting int) int {
	blocker := c.Host("head1").Submit("-N6 -w cpu[01-06] --exclusive -t 48:00:00 --comment=24h --wrap true")
	c.Host("head1").Reaches(blocker, "RUNNING")
	client := api.Client{Socket: fmt.Sprintf("/proc/%d/root%s", c.PID("head1"), api.DefaultSocket)}
	const submitters = 16
	var all sync.WaitGroup
	for first := range submitters {
		all.Go(func() {
			for i := first; i < waiting; i += submitters {
				submission := sampleJob(i)
				submission.Request.EditShape().CPUsPerTask += simulatedCPUs // No GPU node has that many.
				must(api.Submit.Do(b.Context(), client, submission))
			}
		})
	}
	all.Wait()
	return must(strconv.Atoi(blocker)) + 1
}

// fetchPage returns the pause that the server asks for.
func fetchPage(client *http.Client, path string) time.Duration {
	response := must(client.Get(instituteAddress + path))
	defer response.Body.Close()
	body := must(io.ReadAll(response.Body))
	if response.StatusCode != http.StatusOK {
		panic(fmt.Sprintf("%s: %s\n%s", path, response.Status, body))
	}
	millis, _ := strconv.Atoi(response.Header.Get("Skerry-Pause")) // The CSV has none.
	return time.Duration(millis) * time.Millisecond
}

// timePage returns the median of five, and the least CPU time that the leader and the serving node took for one.
// After each, it waits for as long as the server shares that one's reading.
func timePage(c *lab.Cluster, path string) (median, busy time.Duration) {
	client := c.Host("login").HTTP()
	var samples, cpuTimes []time.Duration
	for range 5 {
		before := cpuTime(c.PID("head1"), c.PID("login"))
		began := time.Now()
		fetchPage(client, path)
		took := time.Since(began)
		cpuTimes = append(cpuTimes, cpuTime(c.PID("head1"), c.PID("login"))-before)
		samples = append(samples, took)
		time.Sleep(min(11*took, 5*time.Second))
	}
	slices.Sort(samples)
	return samples[len(samples)/2], slices.Min(cpuTimes)
}

// keepPagesOpen refreshes pages as their script does, and returns once each has been loaded.
func keepPagesOpen(client *http.Client, paths []string) (closePages func()) {
	const tick = 2 * time.Second
	closed := make(chan struct{})
	var pages sync.WaitGroup
	for i := range openPages {
		path := paths[i%len(paths)]
		due := time.Now().Add(fetchPage(client, path))
		pages.Go(func() {
			for {
				select {
				case <-closed:
					return
				case <-time.After(tick):
				}
				if time.Now().Before(due) {
					fetchPage(client, "/icon.svg")
				} else {
					pause := fetchPage(client, path)
					due = time.Now().Add(pause)
				}
			}
		})
	}
	return func() {
		close(closed)
		pages.Wait()
	}
}
