package format

import (
	"cmp"
	"slices"
	"strings"

	"skerry/job"
	"skerry/node/api"
)

// A node is in exactly one of these base states.
const (
	nodeDown      = "DOWN"
	nodeIdle      = "IDLE"
	nodeAllocated = "ALLOCATED"
	nodeMixed     = "MIXED"
)

// NodeState is a node's state in Slurm's terms: a base state, and any number of flags.
type NodeState struct {
	// Notice says who drained the node or set it down, and why. It is nil for a node that is in service.
	Notice *api.Notice

	base          string
	reserved      bool
	drain         bool
	completing    bool
	notResponding bool
	maintenance   bool
	// A reboot is first requested, and then issued. One whose command has failed is neither, and the node is down.
	rebootRequested bool
	rebootIssued    bool
}

// StateOfNode translates what the cluster knows of a node.
func StateOfNode(n *api.Node, reservations []job.Reservation) NodeState {
	isMaintenanceOfNode := func(r job.Reservation) bool { return r.Name == n.Reservation && r.Maintenance }
	state := NodeState{
		Notice:        cmp.Or(n.Drain, n.Down, n.Sick),
		base:          baseState(n),
		reserved:      n.Reservation != "",
		drain:         n.Drain != nil || n.Sick != nil,
		completing:    n.Completing,
		notResponding: n.Silent,
		maintenance:   slices.ContainsFunc(reservations, isMaintenanceOfNode),
	}
	if n.Reboot != nil {
		state.addReboot(n.Reboot)
	}
	return state
}

func (s *NodeState) addReboot(reboot *api.Reboot) {
	s.drain = s.drain || reboot.ASAP
	notice := reboot.Notice
	switch {
	case !reboot.IsIssued():
		s.rebootRequested = true
		s.Notice = cmp.Or(s.Notice, &notice)
		return
	case reboot.IsUnderWay():
		s.rebootIssued = true
		notice.Reason += " : reboot issued"
	default:
		notice.Reason += " : reboot failed"
	}
	s.base = nodeDown
	s.Notice = &notice
}

// NextState is what a node's reboot will do to its state, or nothing.
func NextState(n *api.Node) string {
	switch {
	case n.Reboot == nil:
		return ""
	case n.Reboot.NextState == "" && n.Reboot.ASAP && n.Drain == nil:
		return "UNDRAIN"
	}
	return strings.ToUpper(string(n.Reboot.NextState))
}

func baseState(n *api.Node) string {
	switch {
	case n.Down != nil:
		return nodeDown
	case n.UsedCPUs <= 0:
		return nodeIdle
	case n.UsedCPUs >= n.CPUs:
		return nodeAllocated
	}
	return nodeMixed
}

func (s NodeState) hasAllocatedCPUs() bool { return s.base == nodeMixed || s.base == nodeAllocated }

func (s NodeState) hasJobs() bool { return s.hasAllocatedCPUs() || s.completing }

// TakesNewJobs reports whether the node's free CPUs count as idle.
func (s NodeState) TakesNewJobs() bool {
	return !s.drain && !s.notResponding && !s.maintenance && s.base != nodeDown
}

// ShortName is the state as sinfo's %t has it, such as "drng*".
func (s NodeState) ShortName() string {
	short, _ := s.names()
	return short + s.nameSuffix()
}

// LongName is the state as sinfo's %T has it, such as "draining*".
func (s NodeState) LongName() string {
	_, long := s.names()
	return long + s.nameSuffix()
}

// names picks the one part of the state that matters most.
func (s NodeState) names() (short, long string) {
	switch {
	case s.rebootIssued || s.rebootRequested && !s.hasJobs():
		return "boot", "reboot"
	case s.drain && s.hasJobs():
		return "drng", "draining"
	case s.drain:
		return "drain", "drained"
	case s.base == nodeDown:
		return "down", "down"
	case s.completing:
		return "comp", "completing"
	case s.base == nodeAllocated:
		return "alloc", "allocated"
	case s.base == nodeMixed:
		return "mix", "mixed"
	case s.maintenance:
		return "maint", "maint"
	case s.reserved:
		return "resv", "reserved"
	}
	return "idle", "idle"
}

// nameSuffix is "*" for a node that does not answer, and "$" for maintenance that the name does not already show.
// A reboot goes before both, with "^" once it is issued, and until then with "@" unless the name shows it.
func (s NodeState) nameSuffix() string {
	short, _ := s.names()
	switch {
	case s.rebootIssued:
		return "^"
	case s.rebootRequested && short != "boot":
		return "@"
	case s.notResponding:
		return "*"
	case s.maintenance && short != "maint":
		return "$"
	}
	return ""
}

// stateTest is a name for a part of a state, and whether it is true of one node.
type stateTest struct {
	name   string
	isTrue bool
}

// flags lists every flag, in the order of Slurm's bits for them.
func (s NodeState) flags() []stateTest {
	return []stateTest{
		{"RESERVED", s.reserved},
		{"DRAIN", s.drain},
		{"COMPLETING", s.completing},
		{"NOT_RESPONDING", s.notResponding},
		{"MAINTENANCE", s.maintenance},
		{"REBOOT_REQUESTED", s.rebootRequested},
		{"REBOOT_ISSUED", s.rebootIssued},
	}
}

// String is the state as scontrol has it, such as "DOWN+NOT_RESPONDING".
func (s NodeState) String() string {
	text := s.base
	for _, flag := range s.flags() {
		if flag.isTrue {
			text += "+" + flag.name
		}
	}
	return text
}

// SortKey orders states as Slurm's numbers for them do: the base state is in the low bits, and each flag above it.
func (s NodeState) SortKey() int64 {
	const baseBits = 2
	key := int64(slices.Index([]string{nodeDown, nodeIdle, nodeAllocated, nodeMixed}, s.base))
	for i, flag := range s.flags() {
		if flag.isTrue {
			key |= 1 << (baseBits + i)
		}
	}
	return key
}

// Matches reports whether a word of sinfo --states is true of the node, and whether Slurm has such a word at all.
// The word is in lower case, and may be abbreviated.
func (s NodeState) Matches(word string) (matches, known bool) {
	draining := s.drain && s.hasJobs()
	tests := []stateTest{
		{"all", true},
		{"allocated", s.hasAllocatedCPUs()},
		{"mixed", s.base == nodeMixed},
		{"idle", s.base == nodeIdle},
		{"down", s.base == nodeDown},
		{"drain", s.drain},
		{"drained", s.drain && !draining},
		{"draining", draining},
		{"drng", draining},
		{"completing", s.completing},
		{"maintenance", s.maintenance},
		{"reserved", s.reserved},
		{"resv", s.reserved},
		{"reboot_requested", s.rebootRequested},
		{"reboot^", s.rebootIssued},
		{"reboot_issued", s.rebootIssued},
		{"no_respond", s.notResponding},
		{"not_responding", s.notResponding},
	}
	for _, test := range tests {
		if strings.HasPrefix(test.name, word) {
			return test.isTrue, true
		}
	}
	neverTrueHere := []string{
		"cloud", "fail", "failing", "future", "futr", "inval", "npc", "perfctrs", "planned", "plnd",
		"power_down", "powered_down", "powering_down", "powering_up", "power_up", "unknown", "unk",
	}
	return false, slices.Contains(neverTrueHere, word)
}
