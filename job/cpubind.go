package job

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
)

// CPUBind is how a step's tasks are pinned within the step's CPUs.
type CPUBind struct {
	To      BindUnit
	Verbose bool
	// Sets is given by the map_ and mask_ forms. A task takes the set at its
	// local id, round and round: the kernel's numbers of threads, or of NUMA domains.
	Sets [][]int
}

// BindUnit is what a task's binding is rounded up to. Empty leaves tasks unbound.
type BindUnit string

// The units of --cpu-bind.
const (
	BindThreads BindUnit = "threads"
	BindCores   BindUnit = "cores"
	BindSockets BindUnit = "sockets"
	BindNUMA    BindUnit = "ldoms"
)

// maxBindSets bounds a list once its repeats are written out, and the numbers in it.
const maxBindSets = 1 << 14

// ParseCPUBind reads the value of --cpu-bind, such as "verbose,cores" or "map_cpu:0,2*3".
func ParseCPUBind(text string) (CPUBind, error) {
	var b CPUBind
	if len(text) > 16*MaxText {
		return b, fmt.Errorf("--cpu-bind is over %d bytes long; repeat an entry with *COUNT", 16*MaxText)
	}
	list := "" // The form whose entries are being read.
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return r == ',' || r == ' ' }) {
		if at := strings.IndexAny(word, ":="); at >= 0 {
			list = word[:at]
			word = word[at+1:]
			b.Sets = nil
			switch list {
			case "map_cpu", "mask_cpu":
				b.To = BindThreads
			case "map_ldom", "mask_ldom":
				b.To = BindNUMA
			default:
				return CPUBind{}, badBinding(list)
			}
			if !b.addSets(list, word) {
				return CPUBind{}, badBinding(list + ":" + word)
			}
			continue
		}
		switch word {
		case "q", "quiet", "v", "verbose":
			b.Verbose = word[0] == 'v'
		case "no", "none":
			b.To = ""
			b.Sets = nil
			list = ""
		case "rank":
			b.To = BindThreads
			b.Sets = nil
			list = ""
		case "rank_ldom":
			b.To = BindNUMA
			b.Sets = nil
			list = ""
		case "thread", "threads", "core", "cores", "socket", "sockets", "ldom", "ldoms":
			b.To = BindUnit(strings.TrimSuffix(word, "s") + "s")
			b.Sets = nil
			list = ""
		default:
			if list == "" || !b.addSets(list, word) {
				return CPUBind{}, badBinding(word)
			}
		}
	}
	return b, nil
}

func badBinding(word string) error {
	return fmt.Errorf("%.40q is not a CPU binding; write none, threads, cores, sockets, ldoms, rank, "+
		"or a list such as map_cpu:0,2 or mask_cpu:0x3,0xc", word)
}

func (b *CPUBind) addSets(list, entry string) bool {
	value, times, repeated := strings.Cut(entry, "*")
	count, err := strconv.Atoi(times)
	if !repeated {
		count = 1
		err = nil
	}
	if err != nil || count < 1 || count > maxBindSets-len(b.Sets) {
		return false
	}
	digits, hex := strings.CutPrefix(value, "0x")
	isMask := strings.HasPrefix(list, "mask")
	base := 10
	if hex || isMask {
		base = 16
	}
	n, ok := new(big.Int).SetString(digits, base)
	var set []int
	switch {
	case !ok || n.Sign() < 0:
	case isMask && n.BitLen() <= maxBindSets:
		for i := range n.BitLen() {
			if n.Bit(i) == 1 {
				set = append(set, i)
			}
		}
	case !isMask && n.IsInt64() && n.Int64() < maxBindSets:
		set = []int{int(n.Int64())}
	}
	for range count {
		b.Sets = append(b.Sets, set)
	}
	return len(set) > 0
}
