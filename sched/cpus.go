package sched

// This file decides which of a node's CPU ids a job gets.

import (
	"cmp"
	"slices"

	"skerry/job"
	"skerry/sched/internal/arith"
)

// numaDomain is the CPUs that one socket has in one NUMA domain.
type numaDomain struct {
	numa   int     // It is the kernel's number, which GPUs have too.
	socket int     // Sockets are counted from 0 on the node.
	cores  [][]int // Each core is its CPU ids.
}

// indexCPUs groups a node's CPUs into cores, domains and sockets.
func (n *node) indexCPUs() {
	cpus := n.Hardware.CPUs
	var sockets []int
	for id, cpu := range cpus {
		socket := slices.Index(sockets, cpu.Socket)
		if socket < 0 {
			socket = len(sockets)
			sockets = append(sockets, cpu.Socket)
		}
		at := slices.IndexFunc(n.domains, func(d numaDomain) bool { return d.numa == cpu.NUMA && d.socket == socket })
		if at < 0 {
			at = len(n.domains)
			n.domains = append(n.domains, numaDomain{numa: cpu.NUMA, socket: socket})
		}
		domain := &n.domains[at]
		last := len(domain.cores) - 1
		if last >= 0 && cpus[domain.cores[last][0]].Core == cpu.Core {
			domain.cores[last] = append(domain.cores[last], id)
			n.hasSMT = true
		} else {
			domain.cores = append(domain.cores, []int{id})
		}
	}
	n.sockets = len(sockets)
}

// coreRule is how a job uses cores. Under the zero rule, any free CPU is as good as another.
type coreRule struct {
	// If threadsPerCore is set, the job books whole cores, and each counts as at most that many CPUs.
	threadsPerCore int
	// If wholeDomains is set, the job books whole NUMA domains.
	wholeDomains bool
	// If tasksPerSocket is set, a socket gives the job at most that many tasks of cpusPerTask each.
	tasksPerSocket, cpusPerTask int
}

// needsCPUIDs reports whether a count of free CPUs is too little to tell if the job fits.
func (r coreRule) needsCPUIDs() bool { return r != coreRule{} }

func (d *demand) coreRuleOn(n *node) (rule coreRule) {
	if n.hasSMT {
		rule.threadsPerCore = d.ThreadsPerCore
		if d.TasksPerCore > 0 && !d.Overcommit {
			rule.threadsPerCore = min(cmp.Or(d.ThreadsPerCore, many), d.TasksPerCore*d.cpusPerTask())
		}
	}
	rule.wholeDomains = d.Exclusive == job.ExclusiveNUMA
	if d.TasksPerSock > 0 && !d.Overcommit {
		rule.tasksPerSocket = d.TasksPerSock
		rule.cpusPerTask = d.cpusPerTask()
	}
	return rule
}

// cpuPicker is one choice of CPU ids in progress. Its counts are of CPUs as the rule counts them.
type cpuPicker struct {
	rule       coreRule
	node       *node
	taken      []bool // It is indexed by CPU id.
	domainLeft []int
	socketLeft []int
	picked     []int
}

// pickCPUs takes ids that count as want CPUs: near the given GPUs, and otherwise in as few domains and sockets as it
// can. It returns them in rising order, or nil if those that are not taken fall short.
func (n *node) pickCPUs(taken []bool, rule coreRule, want int, gpus []int) []int {
	p := cpuPicker{rule: rule, node: n, taken: make([]bool, n.full.cpus()), picked: make([]int, 0, want)}
	copy(p.taken, taken)
	p.countLeft()
	for i, gpu := range gpus {
		near := slices.IndexFunc(n.domains, func(d numaDomain) bool { return d.numa == n.Hardware.GPUs[gpu].NUMA })
		if near >= 0 && want > 0 {
			want -= p.takeFromDomain(near, arith.CeilDiv(want, len(gpus)-i))
		}
	}
	for want > 0 {
		best := p.bestDomain(want)
		if best < 0 {
			return nil
		}
		want -= p.takeFromDomain(best, want)
	}
	slices.Sort(p.picked)
	return p.picked
}

// leftOnCore is how many CPUs a core can still give.
func (p *cpuPicker) leftOnCore(core []int) int {
	free := 0
	for _, id := range core {
		if !p.taken[id] {
			free++
		}
	}
	switch {
	case p.rule.threadsPerCore == 0:
		return free
	case free < len(core):
		return 0
	}
	return min(free, p.rule.threadsPerCore)
}

// countLeft works out what each domain and each socket can give.
func (p *cpuPicker) countLeft() {
	p.domainLeft = make([]int, len(p.node.domains))
	p.socketLeft = make([]int, p.node.sockets)
	for i, domain := range p.node.domains {
		for _, core := range domain.cores {
			if p.rule.wholeDomains && slices.ContainsFunc(core, func(id int) bool { return p.taken[id] }) {
				p.domainLeft[i] = 0
				break
			}
			p.domainLeft[i] += p.leftOnCore(core)
		}
		p.socketLeft[domain.socket] += p.domainLeft[i]
	}
	if p.rule.tasksPerSocket > 0 {
		for socket, left := range p.socketLeft {
			tasks := min(p.rule.tasksPerSocket, left/p.rule.cpusPerTask)
			p.socketLeft[socket] = tasks * p.rule.cpusPerTask
		}
	}
}

// available is what a domain can still give, as far as its socket allows.
func (p *cpuPicker) available(domain int) int {
	return min(p.domainLeft[domain], p.socketLeft[p.node.domains[domain].socket])
}

// bestDomain chooses where to take the next CPUs, or returns -1 if none are left.
func (p *cpuPicker) bestDomain(want int) int {
	domains := p.node.domains
	best := -1
	for i := range domains {
		if p.available(i) <= 0 {
			continue
		}
		isBetter := best < 0 || cmp.Or(
			trueFirst(p.keepsTogether(i, want), p.keepsTogether(best, want)),
			bestFitFirst(p.socketLeft[domains[i].socket], p.socketLeft[domains[best].socket], want),
			bestFitFirst(p.available(i), p.available(best), want),
		) < 0
		if isBetter {
			best = i
		}
	}
	return best
}

// keepsTogether reports whether a domain holds everything, if it is the first, or else is on the socket of the last.
func (p *cpuPicker) keepsTogether(domain, want int) bool {
	if len(p.picked) == 0 {
		return p.available(domain) >= want
	}
	cpus := p.node.Hardware.CPUs
	firstOfDomain := p.node.domains[domain].cores[0][0]
	lastPicked := p.picked[len(p.picked)-1]
	return cpus[firstOfDomain].Socket == cpus[lastPicked].Socket
}

// The rounds in which takeFromDomain goes over a domain's cores, so that it splits as few as it can.
const (
	wholeCoresRound = iota // It takes whole cores while it can use them up.
	splitCoresRound        // It fills the cores that are already split.
	anyCoreRound
	coreRounds
)

// takeFromDomain takes up to want CPUs from a domain, and returns how many they count as.
func (p *cpuPicker) takeFromDomain(index, want int) (got int) {
	domain := &p.node.domains[index]
	want = min(want, p.available(index))
	if want <= 0 {
		return 0
	}
	if p.rule.wholeDomains {
		want = p.domainLeft[index]
	}
	for round := range coreRounds {
		for _, core := range domain.cores {
			if got < want && p.suitsRound(core, round, want-got) {
				got += p.takeFromCore(core, want-got)
			}
		}
	}
	p.domainLeft[index] -= got
	if p.rule.tasksPerSocket > 0 {
		// What a whole core has over does not serve another socket's tasks.
		got = min(got, want, p.socketLeft[domain.socket])
	}
	p.socketLeft[domain.socket] -= got
	return got
}

func (p *cpuPicker) suitsRound(core []int, round, want int) bool {
	left := p.leftOnCore(core)
	isWhole := left == len(core) || p.rule.threadsPerCore > 0
	switch {
	case left == 0:
		return false
	case round == wholeCoresRound:
		return isWhole && left <= want
	case round == splitCoresRound:
		return !isWhole
	}
	return true
}

// takeFromCore takes up to want of a core's free CPUs, or all if the job books whole cores.
// It returns how many they count as.
func (p *cpuPicker) takeFromCore(core []int, want int) (got int) {
	got = p.leftOnCore(core)
	toTake := len(core)
	if p.rule.threadsPerCore == 0 {
		got = min(got, want)
		toTake = got
	}
	for _, id := range core {
		if toTake > 0 && !p.taken[id] {
			p.taken[id] = true
			p.picked = append(p.picked, id)
			toTake--
		}
	}
	return got
}
