//go:build long

package bench

// This file makes a cluster with a past, for the benchmark and the pictures of the web page. Its compute nodes are
// simulated, and its history is made up and comes from a backup, since running a million jobs would take far longer.

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"skerry/integration/lab"
	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/history"
	"skerry/node/state"
	"skerry/topology"
)

const (
	instituteAddress = "http://127.0.0.1:7690"
	instituteTables  = `
[[nodes]]
names = "head[1-2],login"
cpus = 0
[[nodes]]
names = "cpu[01-06]"
cpus = 64
memory = "256G"
[[nodes]]
names = "gpu[01-03]"
cpus = 32
memory = "384G"
[partitions.main]
default_time = "24h"
[islands]
north = "cpu[01-06]"
south = "gpu[01-03]"
[accounts.climate]
users = ["ann", "eve"]
budget = { cpu_hours = 20000, per = "month" }
[accounts.vision]
users = ["bob", "dan", "gus"]
budget = { gpu_hours = 2000, per = "quarter" }
[accounts.genomics]
users = ["cat", "fay"]
[web]
listen = "127.0.0.1:7690"
sign_in = true
`
)

// members have the uids from 4001 up.
var members = []struct{ name, account, work string }{
	{"ann", "climate", "ocean"}, {"bob", "vision", "finetune"}, {"cat", "genomics", "align"},
	{"dan", "vision", "segment"}, {"eve", "climate", "reanalysis"}, {"fay", "genomics", "assemble"},
	{"gus", "vision", "ablation"},
}

func instituteMachines() map[string]topology.Machine {
	machines := map[string]topology.Machine{}
	for i := range 6 {
		machines[fmt.Sprintf("cpu%02d", i+1)] = simulatedMachine(64, 256*topology.GiB)
	}
	for i, model := range []string{"a100", "a100", "l40s"} {
		machine := simulatedMachine(32, 384*topology.GiB)
		for card := range 4 {
			gpu := topology.GPU{Path: fmt.Sprint("/dev/nvidia", card), Vendor: topology.NVIDIA, Model: model}
			gpu.Memory = map[string]job.Bytes{"a100": 80, "l40s": 48}[model] * topology.GiB
			machine.GPUs = append(machine.GPUs, gpu)
		}
		machines[fmt.Sprintf("gpu%02d", i+1)] = machine
	}
	return machines
}

// startInstitute returns a cluster that head1 leads, with so many ended jobs. Tables is more of its config file.
func startInstitute(t testing.TB, ended int, tables string) *lab.Cluster {
	hosts := []string{"head1", "head2", "login"}
	options := lab.Options{Hosts: hosts, Tables: instituteTables + tables, Unstarted: true}
	c := lab.Start(t, options)
	c.Name = "fjord"
	c.Configure(options)
	var names []string
	for _, member := range members {
		names = append(names, member.name)
	}
	for _, h := range c.Hosts() {
		h.NameUsers(names...)
	}
	c.StartDaemons()
	head := c.Host("head1")
	head.Becomes("scontrol show node | grep -c ^NodeName", "3")
	version := head.Must("curl -sSf " + instituteAddress + "/api/v1/nodes | jq -r '.[0].version'")
	head.Must("skerry backup empty.backup")
	for _, h := range c.Hosts() {
		c.Signal(h.Name, syscall.SIGTERM)
	}
	addHistory(c.Path("work/empty.backup"), c.Path("work/full.backup"), ended)
	// This may take longer than a script of the lab's may.
	recovery := head.Command("skerry", "recover", "--state", c.Path("state/head1"), "full.backup")
	if output, err := recovery.CombinedOutput(); err != nil {
		t.Fatal(err, string(output))
	}
	c.StartDaemons()

	h := c.AddHost("simulator")
	simulator := roleOn(h, "simulate-institute", c.Path("etc/skerry.toml"), head.Address+":7680", h.Address+":7681",
		version)
	check(simulator.Start())
	t.Cleanup(func() {
		_ = simulator.Process.Kill() // The test may have killed it.
		_ = simulator.Wait()
	})
	head.Becomes("sinfo -h -N -r -t idle -o %N | grep -c pu", "9")
	return c
}

// addHistory copies a backup that has no history, and gives the copy that of a year.
func addHistory(from, to string, jobs int) {
	in := must(os.Open(from))
	defer in.Close()
	content := bufio.NewReader(must(gzip.NewReader(in)))
	var header wire.Raw
	check(wire.Read(content, 1<<10, &header))
	s := must(state.Restore(content))
	s.LastJob = job.ID(jobs)
	s.LastRow = uint64(jobs)

	out := must(os.Create(to))
	zipped := must(gzip.NewWriterLevel(out, gzip.BestSpeed))
	check(wire.Write(zipped, header))
	check(s.Snapshot()(zipped))
	writeRows(zipped, jobs)
	check(zipped.Close())
	check(out.Close())
}

func writeRows(w io.Writer, jobs int) {
	const batchRows = 1000
	random := rand.New(rand.NewPCG(1, 2))
	now := time.Now()
	for after := 0; after < jobs; after += batchRows {
		var batch struct {
			Rows    []state.Row   `json:"rows"`
			Covered history.Range `json:"covered"`
		}
		batch.Covered = history.Range{After: uint64(after), Last: uint64(min(jobs, after+batchRows))}
		for n := after + 1; n <= int(batch.Covered.Last); n++ {
			batch.Rows = append(batch.Rows, state.Row{Number: uint64(n), Job: pastJob(random, n, jobs, now)})
		}
		check(wire.Write(w, batch))
	}
}

// pastJob makes the n-th of so many jobs. The oldest tenth of them is the array 1, and each other has its own name.
func pastJob(random *rand.Rand, n, jobs int, now time.Time) *job.Job {
	const year = 330 * 24 * time.Hour
	isElement := n <= jobs/10
	who := min(random.IntN(len(members)), random.IntN(len(members)))
	if isElement {
		who = 2
	}
	member := members[who]
	// The cluster has grown busier, and its jobs are the shorter the more of them there are.
	age := float64(jobs-n) / float64(jobs)
	ended := now.Add(-time.Minute - time.Duration(float64(year)*(age+age*age)/2))
	took := time.Duration(random.Float64() * 6 * float64(year/time.Duration(jobs)))
	alloc := job.NodeAlloc{Node: fmt.Sprintf("cpu%02d", 1+random.IntN(6)), Tasks: 1, Released: true}
	cpus := 8 << random.IntN(4)
	if member.account == "vision" {
		alloc.Node = fmt.Sprintf("gpu%02d", 1+random.IntN(3))
		alloc.GPUs = []int{random.IntN(4)}
		cpus = 8
	}
	for cpu := range cpus {
		alloc.CPUs = append(alloc.CPUs, cpu)
	}
	alloc.Memory = job.Bytes(cpus) * 3 * topology.GiB
	alloc.Usage = job.Usage{UserCPU: took * time.Duration(cpus*(95-7*who)) / 100, PeakMemory: alloc.Memory * 3 / 5}

	j := &job.Job{
		ID:   job.ID(n),
		User: job.User{UID: uint32(4001 + who), Name: member.name},
		Request: job.Request{
			Name: fmt.Sprint(member.work, "-", n), Batch: true, Account: member.account,
			WorkDir: "/home/" + member.name, Command: "/home/" + member.name + "/" + strings.Repeat("x", 60),
		},
		Partition: "main", State: job.Completed, TimeLimit: 24 * time.Hour, Allocation: job.Allocation{alloc},
		Submitted: ended.Add(-took - time.Minute), Started: ended.Add(-took), Ended: ended,
	}
	if random.IntN(9) == 0 && (!isElement || random.IntN(20) == 0) {
		j.State = job.Failed
		j.Exit.Code = 1
	}
	if isElement {
		j.Request.Name = member.work
		j.Array = &job.Array{ID: 1, Index: n, Count: jobs / 10, Min: 1, Max: jobs / 10, Step: 1}
	}
	result := &job.StepResult{Elapsed: took, Usage: alloc.Usage}
	j.Steps = []*job.Step{{
		ID: job.BatchStep, Name: "batch", State: j.State, Exit: j.Exit, Started: j.Started, Ended: ended,
		Allocs: []job.StepAlloc{{Node: alloc.Node, Result: result}},
	}}
	return j
}
