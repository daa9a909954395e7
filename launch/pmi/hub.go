package pmi

import (
	"fmt"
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
	// Want asks for the data of a rank that no fence has brought, and Supply answers.
	Want   *int   `json:"want,omitzero"`
	Supply *Datum `json:"supply,omitzero"`
	// Failure goes to the hub's caller, who must end the step.
	Failure *Failure `json:"failure,omitzero"`
	// Gone comes from the hub's caller: a task has exited, so no fence of all ranks can end any more.
	Gone *Failure `json:"gone,omitzero"`
}

// Fence is one round of a PMIx fence or a PMI-1 barrier.
type Fence struct {
	Key   string  `json:"key"`            // Stands for its kind and members.
	Nodes []int   `json:"nodes,omitzero"` // Those with members; empty for all.
	Data  []Datum `json:"data,omitzero"`
	ID    uint32  `json:"id,omitzero"` // From the hub, and unique in the step.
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
	for _, share := range step.Shares {
		if slices.Contains(share.Ranks, f.Rank) {
			c.Node = share.Node
		}
	}
	return c
}

// Hub joins the servers of one step. It does no I/O, and is for one goroutine at a time.
type Hub struct {
	shares []job.StepShare
	rounds map[string][]*gathering // By key, the oldest first.
	wants  map[int][]int           // By rank, the nodes that wait for its data.
	ended  uint32
}

type gathering struct {
	arrived map[int]bool
	data    []Datum
	size    int
}

// NewHub makes the hub of a step.
func NewHub(shares []job.StepShare) *Hub {
	return &Hub{shares: shares, rounds: map[string][]*gathering{}, wants: map[int][]int{}}
}

// Handle takes a node's message, and returns one to send to these nodes, if any. An error is fatal to the step.
func (h *Hub) Handle(from int, m Message) (to []int, reply Message, err error) {
	switch {
	case m.Fence != nil:
		return h.arrive(from, m.Fence)
	case m.Want != nil:
		owner := slices.IndexFunc(h.shares, func(s job.StepShare) bool { return slices.Contains(s.Ranks, *m.Want) })
		if owner < 0 {
			return nil, reply, fmt.Errorf("there is no rank %d", *m.Want)
		}
		if h.wants[*m.Want] = append(h.wants[*m.Want], from); len(h.wants[*m.Want]) == 1 {
			to = []int{owner}
		}
	case m.Supply != nil:
		to = h.wants[m.Supply.Rank]
		delete(h.wants, m.Supply.Rank)
	}
	return to, m, nil
}

func (h *Hub) arrive(from int, f *Fence) (to []int, reply Message, err error) {
	rounds := h.rounds[f.Key]
	at := slices.IndexFunc(rounds, func(g *gathering) bool { return !g.arrived[from] })
	if at < 0 {
		at, rounds = len(rounds), append(rounds, &gathering{arrived: map[int]bool{}})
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
		return nil, reply, nil
	}
	if h.rounds[f.Key] = slices.Delete(rounds, at, at+1); len(rounds) == 1 {
		delete(h.rounds, f.Key)
	}
	for node := range h.shares {
		if g.arrived[node] {
			to = append(to, node)
		}
	}
	h.ended++ // Ids count down, clear of those that the libraries give out themselves.
	return to, Message{Fence: &Fence{Key: f.Key, Data: g.data, ID: math.MaxUint32 - h.ended}}, nil
}
