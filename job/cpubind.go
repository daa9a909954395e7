package job

// This file reads --cpu-bind. srun checks the option, and the supervisor reads it again to pin the tasks.

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
)

// CPUBind is how a step's tasks are pinned within the step's CPUs.
type CPUBind struct {
	To BindUnit
	// Verbose has each task's binding printed.
	Verbose bool
	// Sets is the list of a map_ or mask_ form. Each set has the kernel's numbers of threads or, with BindNUMA, of
	// NUMA domains. The tasks of a node take the sets in turn, and start again when they run out.
	Sets [][]int
	// Form names the kind of that list, such as "map_cpu". It is empty without one.
	Form string
}

// BindUnit is what a task's binding is rounded up to. Empty leaves tasks unbound.
type BindUnit string

// These are the units of --cpu-bind.
const (
	BindThreads BindUnit = "threads"
	BindCores   BindUnit = "cores"
	BindSockets BindUnit = "sockets"
	BindNUMA    BindUnit = "ldoms"
)

const (
	// maxBindText bounds the option's text. It leaves room for a mask for each task of a large node.
	maxBindText = 16 * MaxText
	// maxBindSets bounds a list once its repeats are written out.
	maxBindSets = 1 << 14
	// maxBindNumber is above the number of any real thread or NUMA domain.
	maxBindNumber = 1 << 14
)

// ParseCPUBind reads the value of --cpu-bind, such as "verbose,cores" or "map_cpu:0,2*3". Of several bindings, the
// last one counts.
func ParseCPUBind(text string) (CPUBind, error) {
	if len(text) > maxBindText {
		return CPUBind{}, fmt.Errorf("--cpu-bind is over %d bytes long; repeat an entry with *COUNT", maxBindText)
	}
	var parser cpuBindParser
	isSeparator := func(r rune) bool { return r == ',' || r == ' ' }
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), isSeparator) {
		if err := parser.readWord(word); err != nil {
			return CPUBind{}, err
		}
	}
	return parser.bind, nil
}

// cpuBindParser reads --cpu-bind word by word. Commas separate both the keywords and the items of a list, so the
// parser has to remember whether it is within a list.
type cpuBindParser struct {
	bind CPUBind
}

func (p *cpuBindParser) readWord(word string) error {
	if at := strings.IndexAny(word, ":="); at >= 0 {
		return p.startList(word[:at], word[at+1:])
	}
	switch word {
	case "q", "quiet":
		p.bind.Verbose = false
	case "v", "verbose":
		p.bind.Verbose = true
	case "no", "none":
		p.bindTo("")
	case "thread", "threads", "rank":
		p.bindTo(BindThreads)
	case "core", "cores":
		p.bindTo(BindCores)
	case "socket", "sockets":
		p.bindTo(BindSockets)
	case "ldom", "ldoms", "rank_ldom":
		p.bindTo(BindNUMA)
	default:
		if p.bind.Form == "" {
			return badCPUBinding(word)
		}
		return p.addItem(word)
	}
	return nil
}

// bindTo replaces whatever binding came before.
func (p *cpuBindParser) bindTo(unit BindUnit) {
	p.bind.To = unit
	p.bind.Sets = nil
	p.bind.Form = ""
}

func (p *cpuBindParser) startList(form, firstItem string) error {
	switch form {
	case "map_cpu", "mask_cpu":
		p.bindTo(BindThreads)
	case "map_ldom", "mask_ldom":
		p.bindTo(BindNUMA)
	default:
		return badCPUBinding(form)
	}
	p.bind.Form = form
	return p.addItem(firstItem)
}

// addItem appends an item of the current list, such as "0x3" or "2*4".
func (p *cpuBindParser) addItem(item string) error {
	value, count := cutRepeats(item)
	var set []int
	if strings.HasPrefix(p.bind.Form, "mask") {
		set = parseMaskItem(value)
	} else {
		set = parseMapItem(value)
	}
	if len(set) == 0 || count < 1 {
		return badCPUBinding(p.bind.Form + ":" + item)
	}
	if count > maxBindSets-len(p.bind.Sets) {
		return bindListTooLong(p.bind.Form, maxBindSets)
	}
	for range count {
		p.bind.Sets = append(p.bind.Sets, set)
	}
	return nil
}

// cutRepeats splits an item of a binding's list at its "*". An item without one counts once.
// What is no number gives a count of zero, and a huge one gives the largest.
func cutRepeats(item string) (value string, count int) {
	value, repeats, repeated := strings.Cut(item, "*")
	if !repeated {
		return value, 1
	}
	count, _ = strconv.Atoi(repeats)
	return value, count
}

func bindListTooLong(form string, limit int) error {
	return fmt.Errorf("with its repeats, the list of %s is over the limit of %d entries; "+
		"shorten it, since the tasks start again when it runs out", form, limit)
}

// parseMaskItem returns the positions of the bits that are set in a hexadecimal mask, or nil if it is not valid.
func parseMaskItem(text string) []int {
	mask, ok := new(big.Int).SetString(strings.TrimPrefix(text, "0x"), 16)
	if !ok || mask.Sign() < 0 || mask.BitLen() > maxBindNumber {
		return nil
	}
	var set []int
	for i := range mask.BitLen() {
		if mask.Bit(i) == 1 {
			set = append(set, i)
		}
	}
	return set
}

// parseMapItem returns the set of one number, which is decimal unless it starts with 0x, or nil if it is not valid.
func parseMapItem(text string) []int {
	digits, isHex := strings.CutPrefix(text, "0x")
	base := 10
	if isHex {
		base = 16
	}
	number, err := strconv.ParseInt(digits, base, 64)
	if err != nil || number < 0 || number >= maxBindNumber {
		return nil
	}
	return []int{int(number)}
}

func badCPUBinding(word string) error {
	return fmt.Errorf("%.40q is not a CPU binding; write none, threads, cores, sockets, ldoms, rank, "+
		"or a list such as map_cpu:0,2 or mask_cpu:0x3,0xc", word)
}
