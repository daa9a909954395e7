//go:build long

package sched

import (
	"compress/gzip"
	"encoding/csv"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"skerry/job"
	"skerry/topology"
)

const (
	traceSeeds = 10
	// A job of the trace takes thousandths of whichever card it gets, so all cards are given one size and no model.
	thousandthOfCard = 16 * topology.MiB
	// Jobs take their turns in the order of arrival, and all end before any planned start. So several in one pass are
	// placed as they would be one by one, in less time.
	traceJobsPerPass = 32
)

// TestLongGPUTrace measures how many of a cluster's GPUs get booked, on Alibaba's trace from Weng et al., "Beware of
// Fragmentation" (USENIX ATC 2023), and by that paper's method. Its files are in the folder gpu of $SKERRY_TRACES.
func TestLongGPUTrace(t *testing.T) {
	dir := os.Getenv("SKERRY_TRACES")
	if dir == "" {
		t.Skip("set SKERRY_TRACES to pack the jobs of the GPU trace")
	}
	cluster := traceCluster(readTraceFile(t, dir, "openb_node_list_gpu_node"))
	for _, list := range []struct {
		name             string
		least, published float64
	}{
		{"default", 95.0, 95.35},
		{"gpushare80", 89.0, 89.2},
		{"multigpu40", 96.5, 96.96},
	} {
		t.Run(list.name, func(t *testing.T) {
			pods := readTraceFile(t, dir, "openb_pod_list_"+list.name)
			var scores []float64
			mean := 0.0
			for seed := range uint64(traceSeeds) {
				score := percentBooked(cluster, drawTraceJobs(pods, cluster.total.GPUs, seed))
				scores = append(scores, score)
				mean += score / traceSeeds
			}
			t.Logf("%.2f%% of the GPUs are booked, from %.2f to %.2f by seed; the paper's FGD books %v%%",
				mean, slices.Min(scores), slices.Max(scores), list.published)
			if mean < list.least {
				t.Errorf("at least %v%% should be", list.least)
			}
		})
	}
}

// traceRow is a line of one of the trace's files, by the names of its columns.
type traceRow map[string]string

func (row traceRow) number(column string) int { return must(strconv.Atoi(row[column])) }

// cpus rounds thousandths to the nearest whole CPU, since no less can be booked.
func (row traceRow) cpus() int { return max(1, (row.number("cpu_milli")+500)/1000) }

func (row traceRow) memory() job.Bytes {
	return job.Bytes(max(1, row.number("memory_mib"))) * topology.MiB
}

func readTraceFile(t *testing.T, dir, name string) (rows []traceRow) {
	file, err := os.Open(filepath.Join(dir, "gpu", name+".csv.gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	lines := must(csv.NewReader(must(gzip.NewReader(file))).ReadAll())
	for _, line := range lines[1:] {
		row := traceRow{}
		for i, column := range lines[0] {
			row[column] = line[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func traceCluster(rows []traceRow) *Cluster {
	var nodes []Node
	for _, row := range rows {
		h := hardware(row.cpus(), 1, 1, row.number("gpu"), "")
		h.Memory = row.memory()
		for i := range h.GPUs {
			h.GPUs[i].Memory = 1000 * thousandthOfCard
		}
		nodes = append(nodes, Node{Name: row["sn"], Hardware: h})
	}
	return NewCluster(nodes, Policy{Order: EASY}, nil)
}

// drawTraceJobs draws from a list, with repeats, until the jobs ask for 120% of the GPUs.
func drawTraceJobs(pods []traceRow, gpus int, seed uint64) (jobs []*job.Job) {
	random := rand.New(rand.NewPCG(seed, 0))
	for asked := 0; asked < 1200*gpus; {
		pod := pods[random.IntN(len(pods))]
		thousandths := pod.number("num_gpu") * pod.number("gpu_milli")
		asked += thousandths
		s := job.Shape{CPUsPerTask: pod.cpus(), MemPerNode: pod.memory(), GPUsPerNode: thousandths / 1000}
		if thousandths < 1000 {
			s.Resources = listOf(0, job.Bytes(thousandths)*thousandthOfCard, 0)
		}
		jobs = append(jobs, &job.Job{
			ID:        job.ID(len(jobs) + 1),
			State:     job.Pending,
			Submitted: epoch,
			Request:   job.Request{SharedShape: &s, TimeLimit: time.Hour},
		})
	}
	return jobs
}

// percentBooked places each job as it comes, or drops it. None ends, because the clock stands still.
func percentBooked(cluster *Cluster, jobs []*job.Job) float64 {
	s := Snapshot{Cluster: cluster}
	var booked int64
	for arrived := range slices.Chunk(jobs, traceJobsPerPass) {
		s.Pending = arrived
		for _, start := range Pass(epoch, s).Starts {
			j := arrived[findJob(arrived, start.Job)]
			j.State = job.Running
			j.Started = epoch
			j.TimeLimit = start.TimeLimit
			j.Allocation = start.Allocation
			s.Running = append(s.Running, j)
			held := j.Allocation.Total()
			booked += held.Of(job.GPU)
		}
	}
	return 100 * float64(booked) / float64(cluster.total.Of(job.GPU))
}
