package simulation

import (
	"container/heap"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"skerry/bus"
	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/config"
	"skerry/node/protocol"
	"skerry/topology"
)

var story = flag.Bool("story", false, "log what happens in each seed")

const settingsText = `
node_timeout = "40s"
keep_ended = "20s"
kill_wait = "2s"
[scheduling]
preempt_grace = "2s"
[partitions.main]
default = true
[partitions.spare]
preemptible = true
`

// limitsText is what a reload adds or takes away.
const limitsText = `
[limits]
queued_jobs = 6
cpus = 12
[[nodes]]
max_processes = 500
[accounts.pair]
users = "user0,user1"
shares = 2
limits = { cpus = 14 }
[accounts.funded]
users = "user2"
budget = { cpu_hours = 0.5, per = "month" }
`

// A cluster is founded in format 1, which has no counted resources. They come with the first reload in format 2.
const (
	fpga    job.Resource = "gres/fpga"
	licence job.Resource = "license/solver"

	licences   = 2
	cardMemory = 16 * topology.GiB
)

// cards is the GPUs of every node.
var cards = []topology.GPU{
	{Path: "/dev/gpu0", Address: "0000:07:00.0", Memory: cardMemory},
	{Path: "/dev/gpu1", Address: "0000:08:00.0", Memory: cardMemory / 2},
}

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// sim is one simulated cluster, with its fake clock, its network and its users.
type sim struct {
	t          *testing.T
	rand       *rand.Rand
	now        time.Duration
	timers     timers
	serial     int  // It numbers the timers.
	faultsOver bool // Once it is set, no fault begins and the network loses nothing.
	settings   *config.Settings
	limited    *config.Settings // These are the settings with limitsText added.
	epoch      uint64           // A recovery raises it.

	log     *log
	term    *term
	nodes   []*node
	users   users
	counter int
	tally   map[string]int // It counts what has happened, so that the test can tell what it covers.
}

// timer is something to do at a time of the fake clock. Timers for the same time fire by their serials.
type timer struct {
	at     time.Duration
	serial int
	do     func()
}

// timers is a heap, with the next timer to fire on top.
type timers []timer

func (h timers) Len() int { return len(h) }
func (h timers) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].serial < h[j].serial
}
func (h timers) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *timers) Push(x any)   { *h = append(*h, x.(timer)) }
func (h *timers) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func newSim(t *testing.T, seed uint64, tally map[string]int) *sim {
	parse := func(text string) *config.Settings {
		file, err := config.Parse("settings", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		settings := &file.Settings
		settings.Policy.Resources = job.Quantities{{Resource: licence, Amount: licences}}
		withFPGA := topology.Overrides{Counted: []topology.Counted{{Name: "fpga", Count: 1}}}
		settings.Nodes = append(settings.Nodes, config.NodeTable{Overrides: withFPGA, RebootCommand: new("reboot")})
		return settings
	}
	s := &sim{t: t, rand: rand.New(rand.NewPCG(seed, 0)), now: time.Hour, tally: tally, epoch: 1}
	s.settings = parse(settingsText)
	s.limited = parse(settingsText + limitsText)
	s.log = newLog(s)
	s.users = newUsers()
	for i := range 3 + s.rand.IntN(2) {
		s.nodes = append(s.nodes, newNode(s, fmt.Sprint("n", i+1)))
	}
	if s.oneIn(4) { // The leader's own node holds the cluster at format 1 until its daemon next starts.
		s.nodes[0].format = 1
	}
	s.elect(s.nodes[0])
	return s
}

func (s *sim) after(d time.Duration, do func()) {
	s.serial++
	heap.Push(&s.timers, timer{s.now + d, s.serial, do})
}

// every repeats do until it returns false.
func (s *sim) every(d time.Duration, do func() bool) {
	s.after(d, func() {
		if do() {
			s.every(d, do)
		}
	})
}

func (s *sim) run(span time.Duration) {
	for end := s.now + span; s.timers[0].at <= end; {
		next := heap.Pop(&s.timers).(timer)
		s.now = next.at
		next.do()
	}
}

func (s *sim) upTo(d time.Duration) time.Duration { return time.Duration(s.rand.Int64N(int64(d))) }

func (s *sim) oneIn(n int) bool { return s.rand.IntN(n) == 0 }

func (s *sim) next() int {
	s.counter++
	return s.counter
}

func pick[T any](s *sim, from []T) T { return from[s.rand.IntN(len(from))] }

func (s *sim) note(what string, about ...any) {
	s.tally[what]++
	if *story {
		s.t.Log(s.now, what, about)
	}
}

func (s *sim) fatalf(format string, args ...any) {
	s.t.Fatalf("at %s: %s", s.now, fmt.Sprintf(format, args...))
}

// streamed is a reply, and whether it goes over a direct stream, which has no limit on size.
type streamed struct {
	Reply  *protocol.Reply
	Direct bool
}

// send carries a message between a node and a leader, through its real encoding. It may be lost, repeated or very late.
func send[T any](s *sim, a, b *node, message *T, receive func(*T)) {
	data := wire.Marshal(message)
	copies := 1
	if reply, direct := any(message).(*streamed); len(data) > bus.MaxPayload && (!direct || !reply.Direct) {
		s.fatalf("a %T of %d bytes does not fit the hub", message, len(data))
	}
	if len(data) > protocol.MessageBudget {
		s.note("large message")
	}
	if !s.faultsOver {
		copies = pick(s, []int{0, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1})
	}
	for range copies {
		delay := s.upTo(5*time.Millisecond) + a.timeOnLink(b, len(data))
		if !s.faultsOver && s.oneIn(15) {
			delay = s.upTo(pick(s, []time.Duration{time.Second, 5 * time.Second, time.Minute}))
		}
		// A message dies with its connection, and so with the disk that a node had.
		journals := a.journal + b.journal
		s.after(delay, func() {
			if a != b && (a.cut || b.cut) || journals != a.journal+b.journal {
				return
			}
			received := new(T)
			if err := wire.Unmarshal(data, received); err != nil {
				s.fatalf("%v", err)
			}
			receive(received)
		})
	}
}

func (s *sim) node(name string) *node {
	for _, n := range s.nodes {
		if n.name == name {
			return n
		}
	}
	s.fatalf("there is no node %s", name)
	return nil
}

// fault injects one random fault, and arranges for it to end.
func (s *sim) fault() {
	n := pick(s, s.nodes)
	span := s.upTo(pick(s, []time.Duration{3 * time.Second, 15 * time.Second, 70 * time.Second}))
	switch kind := s.rand.IntN(9); {
	case kind == 0:
		s.note("election")
		s.elect(pick(s, s.nodes))
	case kind == 1 && !n.cut:
		s.note("cut", n.name, span)
		n.cut = true
		s.after(span, func() { n.cut = false })
	case kind == 8:
		n = pick(s, []*node{n, s.term.on})
		s.note("slow link", n.name, span)
		n.linkRate = pick(s, []int{10 << 10, 1 << 20, 12 << 20})
		s.after(span, n.speedUpLink)
	case n.core == nil:
	case kind == 2:
		s.note("daemon killed", n.name, span)
		n.stopDaemon(span)
	case kind == 3:
		s.note("reboot", n.name, span)
		n.powerOff()
		n.stopDaemon(span)
	case kind == 4 && s.oneIn(2):
		s.note("wipe", n.name, span)
		n.powerOff()
		n.runs = map[job.Run]*fakeRun{}
		n.journal = fmt.Sprint("disk", s.next())
		n.stopDaemon(span)
	case kind == 5:
		s.note("restart from a snapshot")
		s.log.restartFollower()
	case kind == 6:
		s.note("launches fail", n.name)
		n.faulty = true
		s.after(span, func() { n.faulty = false })
	case kind == 7:
		s.note("a file system is missing", n.name)
		n.unmounted = true
		s.after(span, func() { n.unmounted = false })
	}
}
