package sched

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"skerry/job"
	"skerry/topology"
)

var update = flag.Bool("update", false, "rewrite the scenarios' expected output")

// TestScenarios runs each file in testdata. A line is a command, a # comment, or
// output after "> ". A command is a verb, then words and KEY=VALUE options; see script.do.
func TestScenarios(t *testing.T) {
	for _, path := range must(filepath.Glob("testdata/*.txt")) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want := string(must(os.ReadFile(path)))
			s := &script{world: newWorld()}
			for line := range strings.Lines(want) {
				if strings.HasPrefix(line, ">") {
					continue
				}
				s.out.WriteString(line)
				if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
					s.do(words[0], words[1:])
				}
			}
			if got := s.out.String(); *update {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if got != want {
				t.Errorf("the output differs; run with -update and read the diff. Got:\n%s", got)
			}
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type script struct {
	*world
	out strings.Builder
}

func (s *script) print(format string, args ...any) { fmt.Fprintf(&s.out, "> "+format+"\n", args...) }

// options gives each value once, so that any left over is a mistake in the script.
type options map[string]string

func (o options) text(key string) string {
	defer delete(o, key)
	return o[key]
}
func (o options) on(key string) bool        { return o.text(key) != "" }
func (o options) number(key string) int     { return must(strconv.Atoi(cmp.Or(o.text(key), "0"))) }
func (o options) hosts(key string) []string { return must(topology.Expand(o.text(key))) }
func (o options) size(key string) job.Bytes {
	return must(topology.ParseBytes(cmp.Or(o.text(key), "0")))
}

func (o options) length(key string) time.Duration {
	return must(time.ParseDuration(cmp.Or(o.text(key), "0")))
}

func optional[T any](o options, key string, read func(string) T) *T {
	if o[key] == "" {
		return nil
	}
	return new(read(key))
}

func (o options) resources() job.Quantities {
	return listOf(o.number("fpga"), o.size("gpu-mem"), o.number("matlab"))
}

func (o options) limits() Limits {
	count := func(key string) *int { return optional(o, key, o.number) }
	return Limits{
		NodesPerJob: count("nodes-per-job"),
		RunningJobs: count("running"),
		QueuedJobs:  count("queued"),
		CPUs:        count("cpus"),
		GPUs:        count("gpus"),
		Memory:      optional(o, "memory", o.size),
		Resources:   o.resources(),
		GPUsOfType:  o.gpusOfType(),
	}
}

func (o options) gpusOfType() []topology.Counted {
	gpuType, count, found := strings.Cut(o.text("gpus-of-type"), ":")
	if !found {
		return nil
	}
	return []topology.Counted{{Name: gpuType, Count: int64(must(strconv.Atoi(count)))}}
}

func (o options) defaultMemory() job.Bytes {
	if o["default-memory"] == "none" {
		o.text("default-memory")
		return NoMemory
	}
	return o.size("default-memory")
}

func (s *script) addAccount(name string, o options) {
	hours := func(key string) *float64 {
		return optional(o, key, func(key string) float64 { return float64(o.number(key)) })
	}
	account := Account{Name: name, Users: o.hosts("users"), Groups: o.hosts("groups"), Limits: o.limits()}
	account.Shares = cmp.Or(o.number("shares"), 1)
	if per := Period(o.text("per")); per != "" {
		account.Budget = &Budget{CPUHours: hours("cpu-hours"), GPUHours: hours("gpu-hours"), Per: per}
	}
	s.policy.Accounts = append(s.policy.Accounts, account)
}

func (o options) shape() job.Shape {
	least, most, _ := strings.Cut(cmp.Or(o.text("N"), "0"), "-")
	layout := job.Layout{Kind: job.LayoutKind(o.text("m")), Plane: o.number("plane"), Hosts: o.hosts("hosts")}
	if o.on("pack") {
		layout.Suffix = job.PackSuffix
	}
	return job.Shape{
		MinNodes:       must(strconv.Atoi(least)),
		MaxNodes:       must(strconv.Atoi(cmp.Or(most, least))),
		Tasks:          o.number("n"),
		CPUsPerTask:    o.number("c"),
		TasksPerNode:   o.number("ntasks-per-node"),
		TasksPerGPU:    o.number("ntasks-per-gpu"),
		TasksPerCore:   o.number("ntasks-per-core"),
		TasksPerSock:   o.number("ntasks-per-socket"),
		ThreadsPerCore: o.number("threads-per-core"),
		MemPerNode:     o.size("mem"),
		MemPerCPU:      o.size("mem-per-cpu"),
		MemPerGPU:      o.size("mem-per-gpu"),
		AllMemory:      o.on("all-memory"),
		GPUs:           o.number("gpus"),
		GPUsPerNode:    o.number("gres"),
		GPUsPerTask:    o.number("gpus-per-task"),
		GPUType:        o.text("type"),
		CPUsPerGPU:     o.number("cpus-per-gpu"),
		Resources:      o.resources(),
		Constraint:     o.text("C"),
		Nodes:          o.hosts("w"),
		Exclude:        o.hosts("x"),
		Exclusive:      job.Exclusive(o.text("exclusive")),
		Overcommit:     o.on("overcommit"),
		SpanIslands:    o.on("span-islands"),
		Switches:       o.number("switches"),
		SwitchWait:     o.length("switch-wait"),
		Spread:         o.on("spread"),
		Layout:         layout,
	}
}

func (s *script) addNodes(names string, o options) {
	n := Node{Island: o.text("island"), Switch: o.number("switch"), Features: o.hosts("features")}
	n.Workstation = o.on("workstation")
	threads := max(1, o.number("threads"))
	sockets := max(1, o.number("sockets"))
	n.Hardware = hardware(o.number("cpus"), threads, sockets, o.number("gpus"), o.text("model"))
	gpuMemory := o.size("gpu-mem")
	wholeOnly := topology.WholeOnly(o.text("whole-only"))
	for i := range n.Hardware.GPUs {
		n.Hardware.GPUs[i].Memory = gpuMemory
		n.Hardware.GPUs[i].WholeOnly = wholeOnly
	}
	if fpgas := o.number("fpga"); fpgas > 0 {
		n.Hardware.Counted = []topology.Counted{{Name: "fpga", Count: int64(fpgas)}}
	}
	for _, name := range must(topology.Expand(names)) {
		n.Name = name
		s.nodes = append(s.nodes, n)
	}
}

// setCard changes one GPU of a node, and replaces its state.
func (s *script) setCard(name string, o options) {
	n := &s.nodes[slices.IndexFunc(s.nodes, func(n Node) bool { return n.Name == name })]
	index := o.number("index")
	n.Hardware.GPUs = slices.Clone(n.Hardware.GPUs)
	card := &n.Hardware.GPUs[index]
	card.Model = cmp.Or(o.text("model"), card.Model)
	card.Memory = cmp.Or(o.size("gpu-mem"), card.Memory)
	if n.GPUStates == nil {
		n.GPUStates = make([]GPUState, len(n.Hardware.GPUs))
	}
	n.GPUStates[index] = GPUState{OutsideMemory: o.size("outside"), Unread: o.on("unread")}
}

func (s *script) setUnavailable(names, why string) {
	for i := range s.nodes {
		if slices.Contains(must(topology.Expand(names)), s.nodes[i].Name) {
			s.nodes[i].Unavailable = why
		}
	}
}

func (s *script) setLimits(o options) {
	user := o.text("user")
	group := o.text("group")
	name := o.text("p")
	at := slices.IndexFunc(s.policy.Partitions, func(p Partition) bool { return p.Name == name })
	switch {
	case at >= 0 && user != "":
		s.policy.Partitions[at].UserLimits = map[string]Limits{user: o.limits()}
	case at >= 0:
		s.policy.Partitions[at].GroupLimits = map[string]Limits{group: o.limits()}
	case user != "":
		s.policy.UserLimits = map[string]Limits{user: o.limits()}
	case group != "":
		s.policy.GroupLimits = map[string]Limits{group: o.limits()}
	default:
		s.policy.Limits = o.limits()
	}
}

func (s *script) do(verb string, words []string) {
	o := options{}
	var args []string
	for i, word := range words {
		key, value, keyed := strings.Cut(word, "=")
		if !keyed && (i == 0 && verb != "submit" && verb != "pass" || verb == "end") {
			args = append(args, word)
		} else {
			o[key] = cmp.Or(value, "yes")
		}
	}
	id := func(i int) job.ID { return job.ID(must(strconv.Atoi(args[i]))) }
	switch verb {
	case "reset":
		s.world = newWorld()
	case "nodes":
		s.addNodes(args[0], o)
	case "card":
		s.setCard(args[0], o)
	case "shm":
		s.nodes[slices.IndexFunc(s.nodes, func(n Node) bool { return n.Name == words[0] })].HeldMemory = o.size("held")
	case "cluster":
		s.policy.Resources = o.resources()
	case "drain":
		s.setUnavailable(args[0], "drained: bad disk")
	case "resume":
		s.setUnavailable(args[0], "")
	case "partition":
		s.policy.Partitions = append(s.policy.Partitions, Partition{
			Name:        args[0],
			Nodes:       o.hosts("nodes"),
			DefaultTime: o.length("default-time"),
			MaxTime:     o.length("max-time"),
			MaxNodes:    o.number("max-nodes"),
			Groups:      o.hosts("groups"),
			Preemptible: o.on("preemptible"),
			Limits:      o.limits(),
			Priority:    o.number("priority"),
			Closed:      o.on("closed"),
			Users:       o.hosts("users"),
			Accounts:    o.hosts("accounts"),

			DefaultMemory: o.defaultMemory(),
			MaxMemory:     o.size("max-memory"),
		})
	case "account":
		s.addAccount(args[0], o)
	case "budgets":
		for _, b := range Budgets(s.now, s.snapshot()) {
			s.print("%s used %+v, and has promised %+v", b.Account, b.Used, b.Promised)
		}
	case "extend-budget":
		s.print("%v", Budgets(s.now, s.snapshot())[0].Extend(s.running[findJob(s.running, id(0))], o.length("t")))
	case "limits":
		s.setLimits(o)
	case "order":
		s.policy.Order = Order(args[0])
	case "reserve":
		s.reserve(args[0], o)
	case "submit":
		s.submitJobs(o)
	case "pass":
		s.pass(o)
	case "sleep":
		s.now = s.now.Add(must(time.ParseDuration(args[0])))
	case "end":
		for i := range args {
			s.end(id(i))
		}
	case "why":
		for _, line := range Explain(s.now, s.snapshot(), id(0)).Lines {
			s.print("%s", line)
		}
	case "estimates":
		s.printWaits(Estimates(s.now, s.snapshot()))
	case "extend":
		s.print("%v", CanExtend(s.now, s.snapshot(), id(0), o.length("t")))
	case "shares":
		for _, standing := range Standings(s.now, s.snapshot()) {
			s.print("%s used %.1f CPU-hours, %.0f%%", standing.User, standing.Usage/3600, 100*standing.Fraction)
		}
	case "step":
		s.step(s.running[findJob(s.running, id(0))], o)
	case "end-steps":
		for _, each := range s.running[findJob(s.running, id(0))].Steps {
			each.State = job.Completed
		}
	default:
		panic("no command " + verb)
	}
	if len(o) > 0 {
		panic(fmt.Sprintf("%s does not take %v", verb, o))
	}
}

func (s *script) reserve(name string, o options) {
	r := job.Reservation{
		Name:        name,
		Start:       s.now.Add(o.length("in")),
		Nodes:       o.hosts("nodes"),
		Users:       o.hosts("users"),
		Accounts:    o.hosts("accounts"),
		Maintenance: o.on("maintenance"),
	}
	r.End = r.Start.Add(o.length("for"))
	if every := job.Interval(o.text("every")); every != "" {
		r.Repeat = job.NewRepeat(every, r.Start, r.End, time.UTC)
	}
	var err error
	r.Nodes, err = PlaceReservation(s.now, s.snapshot(), r, o.number("count"), o.text("p"), o.on("ignore-jobs"))
	if err != nil {
		s.print("refused: %v", err)
		return
	}
	s.reservations = append(s.reservations, r)
	s.print("%s holds %s", name, topology.Compress(r.Nodes))
}

func (s *script) submitJobs(o options) {
	j := job.Job{
		User:     userNamed(cmp.Or(o.text("user"), "ann")),
		Priority: int64(o.number("priority")),
		Hold:     job.Hold(o.text("hold")),
	}
	j.Request = job.Request{
		Batch:       !o.on("srun"),
		SharedShape: new(o.shape()),
		Partitions:  o.hosts("p"),
		Reservation: o.text("reservation"),
		Account:     o.text("A"),
		Nice:        o.number("nice"),
		TimeLimit:   o.length("t"),
		TimeMin:     o.length("time-min"),
		Begin:       s.now.Add(o.length("begin")),
		Dependency:  must(job.ParseDependency(o.text("dependency"))),
	}
	if left := o.length("deadline"); left > 0 {
		j.Request.Deadline = s.now.Add(left)
	}
	if array := o.text("array"); array != "" {
		j.Array = must(job.ParseArray(array))
	}
	for range max(1, o.number("copies")) {
		if _, err := s.submit(j); err != nil {
			s.print("refused: %v", err)
		} else if notice := Notice(s.now, s.snapshot().Cluster, s.pending[len(s.pending)-1]); notice != "" {
			s.print("warning: %s", notice)
		}
	}
}
