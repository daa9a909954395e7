package pmi

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"skerry/job"
)

// MaxExchange bounds the data of one Message. It suits 15,000 ranks of the most talkative library.
const MaxExchange = 64 << 20

// Message passes between a Server and the Hub. One field is set.
type Message struct {
	// Fence goes to the hub when a node's members have all entered, and comes back when every node's have.
	Fence *Fence `json:"fence,omitzero"`
	// Withdrawal goes to the hub when a fence's time is up, and comes back unless the fence has ended meanwhile.
	Withdrawal *Withdrawal `json:"withdrawal,omitzero"`
	// Want asks for the data of a rank that no fence has brought, and Supply answers.
	Want   *int   `json:"want,omitzero"`
	Supply *Datum `json:"supply,omitzero"`
	// Failure goes to the hub's caller, who must end the step.
	Failure *Failure `json:"failure,omitzero"`
	// Gone comes from the hub or its caller: a task has exited, so no fence that it is a member of can end any more.
	Gone *Failure `json:"gone,omitzero"`
	// Joined goes to rank 0's node in a step with a terminal: another task runs an MPI program.
	Joined bool `json:"joined,omitzero"`
}

// Fence is one round of a PMIx fence or a PMI-1 barrier.
type Fence struct {
	Key     string  `json:"key"`              // Stands for its kind and members.
	Nodes   []int   `json:"nodes,omitzero"`   // Those with members; empty for all.
	Members []int   `json:"members,omitzero"` // Empty for all.
	Data    []Datum `json:"data,omitzero"`
	ID      uint32  `json:"id,omitzero"` // From the hub, and unique in the step.
}

// fenceID counts down, clear of the ids that the libraries give out themselves.
func fenceID(ended uint32) uint32 { return math.MaxUint32 - ended }

// Withdrawal takes a node out of the fences with one key.
type Withdrawal struct {
	Key    string `json:"key"`
	Rounds int    `json:"rounds,omitzero"` // From the hub: how many it was in.
}

// Datum is a PMI-1 value if it has a Key, and otherwise all that a PMIx rank has committed for other nodes.
type Datum struct {
	Key   string `json:"key,omitzero"`
	Rank  int    `json:"rank,omitzero"`
	Value []byte `json:"value,omitzero"`
}

// size counts the bookkeeping too.
func (d Datum) size() int { return len(d.Key) + len(d.Value) + 64 }

// Failure is a rank that the others would wait for in vain.
type Failure struct {
	Rank int      `json:"rank,omitzero"`
	Exit job.Exit `json:"exit,omitzero"`
	What string   `json:"what,omitzero"` // Follows "rank 3".
}

// Cause is the failure as the step's record has it.
func (f *Failure) Cause(step *job.Step) *job.Cause {
	c := &job.Cause{Kind: job.ByTask, Step: &step.ID, Exit: &f.Exit, Detail: fmt.Sprintf("rank %d %s", f.Rank, f.What)}
	for _, share := range step.Allocs {
		if slices.Contains(share.Ranks, f.Rank) {
			c.Node = share.Node
		}
	}
	return c
}

// Hub joins the servers of one step. It does no I/O, and is for one goroutine at a time.
type Hub struct {
	shares []job.StepAlloc
	rounds map[string][]*gathering // By key, the oldest first.
	wants  map[int][]int           // By rank, the nodes that wait for its data.
	exits  map[int]job.Exit        // By rank.
	ended  uint32
}

type gathering struct {
	members []int
	arrived map[int]bool
	data    []Datum
	size    int
}

// NewHub makes the hub of a step.
func NewHub(shares []job.StepAlloc) *Hub {
	return &Hub{shares: shares, rounds: map[string][]*gathering{}, wants: map[int][]int{}, exits: map[int]job.Exit{}}
}

// Handle takes a node's message, and returns one to send to these nodes, if any. An error is fatal to the step.
func (h *Hub) Handle(from int, m Message) (to []int, reply Message, err error) {
	switch {
	case m.Fence != nil:
		return h.arrive(from, m.Fence)
	case m.Withdrawal != nil:
		return h.withdraw(from, m.Withdrawal.Key)
	case m.Joined:
		to = []int{h.nodeOf(0)}
	case m.Want != nil:
		owner := h.nodeOf(*m.Want)
		if owner < 0 {
			return nil, reply, fmt.Errorf("there is no rank %d", *m.Want)
		}
		h.wants[*m.Want] = append(h.wants[*m.Want], from)
		if len(h.wants[*m.Want]) == 1 {
			to = []int{owner}
		}
	case m.Supply != nil:
		to = h.wants[m.Supply.Rank]
		delete(h.wants, m.Supply.Rank)
	}
	return to, m, nil
}

func (h *Hub) nodeOf(rank int) int {
	return slices.IndexFunc(h.shares, func(s job.StepAlloc) bool { return slices.Contains(s.Ranks, rank) })
}

// Exited notes the end of a task, and returns a message for the nodes that wait for it in a fence of some ranks.
func (h *Hub) Exited(rank int, exit job.Exit) (to []int, m Message) {
	h.exits[rank] = exit
	for _, rounds := range h.rounds {
		g := rounds[0]
		if slices.Contains(g.members, rank) && !g.arrived[h.nodeOf(rank)] {
			to = slices.AppendSeq(to, maps.Keys(g.arrived))
		}
	}
	return to, Message{Gone: &Failure{Rank: rank, Exit: exit}}
}

// withdraw keeps the node's data for the next round, since the node does not send it twice.
func (h *Hub) withdraw(from int, key string) (to []int, reply Message, err error) {
	w := &Withdrawal{Key: key}
	for _, g := range h.rounds[key] {
		if g.arrived[from] {
			delete(g.arrived, from)
			w.Rounds++
			to = []int{from}
		}
	}
	h.rounds[key] = slices.DeleteFunc(h.rounds[key], func(g *gathering) bool { return len(g.arrived)+len(g.data) == 0 })
	if len(h.rounds[key]) == 0 {
		delete(h.rounds, key)
	}
	return to, Message{Withdrawal: w}, nil
}

// checkMembers answers a node that has entered a fence with a member who has exited, and whose node has not entered.
func (h *Hub) checkMembers(from int, g *gathering) (to []int, reply Message, err error) {
	for _, member := range g.members {
		if exit, gone := h.exits[member]; gone && !g.arrived[h.nodeOf(member)] {
			return []int{from}, Message{Gone: &Failure{Rank: member, Exit: exit}}, nil
		}
	}
	return nil, reply, nil
}

func (h *Hub) arrive(from int, f *Fence) (to []int, reply Message, err error) {
	rounds := h.rounds[f.Key]
	at := slices.IndexFunc(rounds, func(g *gathering) bool { return !g.arrived[from] })
	if at < 0 {
		at = len(rounds)
		rounds = append(rounds, &gathering{members: f.Members, arrived: map[int]bool{}})
		h.rounds[f.Key] = rounds
	}
	g := rounds[at]
	g.arrived[from], g.data = true, append(g.data, f.Data...)
	for _, d := range f.Data {
		g.size += d.size()
	}
	if g.size > MaxExchange {
		return nil, reply, fmt.Errorf("the ranks exchange more than %d MiB at once; start them with mpirun", MaxExchange>>20)
	}
	expected := len(f.Nodes)
	if expected == 0 {
		expected = len(h.shares)
	}
	if len(g.arrived) < expected {
		return h.checkMembers(from, g)
	}
	h.rounds[f.Key] = slices.Delete(rounds, at, at+1)
	if len(rounds) == 1 {
		delete(h.rounds, f.Key)
	}
	for node := range h.shares {
		if g.arrived[node] {
			to = append(to, node)
		}
	}
	h.ended++
	return to, Message{Fence: &Fence{Key: f.Key, Data: g.data, ID: fenceID(h.ended)}}, nil
}
