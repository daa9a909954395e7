package sched

import (
	"cmp"
	"math/bits"
	"slices"

	"skerry/job"
	"skerry/topology"
)

// domain is one NUMA domain's CPU ids, core by core.
type domain struct {
	numa   int
	socket int // Counted from 0 on the node.
	cores  [][]int
}

func domainsOf(cpus []topology.CPU) (domains []domain, sockets int, smt bool) {
	var seen []int
	for id, cpu := range cpus {
		socket := slices.Index(seen, cpu.Socket)
		if socket < 0 {
			socket = len(seen)
			seen = append(seen, cpu.Socket)
		}
		at := slices.IndexFunc(domains, func(d domain) bool { return d.numa == cpu.NUMA && d.socket == socket })
		if at < 0 {
			at = len(domains)
			domains = append(domains, domain{numa: cpu.NUMA, socket: socket})
		}
		d := &domains[at]
		if last := len(d.cores) - 1; last >= 0 && cpus[d.cores[last][0]].Core == cpu.Core {
			d.cores[last] = append(d.cores[last], id)
			smt = true
		} else {
			d.cores = append(d.cores, []int{id})
		}
	}
	return domains, len(seen), smt
}

func gpuBits(ids []int) (set uint64) {
	for _, id := range ids {
		if id >= 0 && id < maxGPUs {
			set |= 1 << id
		}
	}
	return set
}

func gpuIDs(set uint64) (ids []int) {
	for ; set != 0; set &= set - 1 {
		ids = append(ids, bits.TrailingZeros64(set))
	}
	return ids
}

// pickGPUs takes some of the free GPUs: the preferred ones first, and otherwise from as few NUMA domains as it can.
func (n *node) pickGPUs(free, preferred uint64, want int) (picked uint64) {
	if want == 0 {
		return 0
	}
	ids := gpuIDs(free)
	inDomain := map[int]int{}
	for _, id := range ids {
		inDomain[n.Hardware.GPUs[id].NUMA]++
	}
	slices.SortStableFunc(ids, func(a, b int) int {
		x := n.Hardware.GPUs[a].NUMA
		y := n.Hardware.GPUs[b].NUMA
		return cmp.Or(cmp.Compare(preferred>>b&1, preferred>>a&1), bestFit(inDomain[x], inDomain[y], want), cmp.Compare(x, y))
	})
	return gpuBits(ids[:want])
}

// bestFit orders two amounts: the smallest that is enough comes first, and failing that the largest.
func bestFit(a, b, want int) int {
	if a >= want && b >= want {
		return cmp.Compare(a, b)
	}
	return cmp.Compare(b, a)
}

// coreRule is how a job uses cores.
type coreRule struct {
	threads      int  // If set, it books whole cores and counts at most this many CPUs of each.
	wholeDomains bool // It books whole NUMA domains.
	// If perSocket is set, a socket gives it at most that many tasks of taskCPUs each.
	perSocket, taskCPUs int
}

// corePicker chooses CPU ids on one node.
type corePicker struct {
	coreRule
	node   *node
	taken  []bool
	free   []int // What each domain can still give.
	quota  []int // What each socket can still give.
	picked []int
}

// pickCPUs takes ids worth want CPUs, near the GPUs and otherwise in as few domains and sockets as it can.
// It returns nil if those not taken fall short.
func (n *node) pickCPUs(taken []bool, rule coreRule, want int, gpus uint64) []int {
	p := corePicker{coreRule: rule, node: n, taken: make([]bool, n.all.cpus), picked: make([]int, 0, want)}
	copy(p.taken, taken)
	p.measure()
	for _, gpu := range gpuIDs(gpus) {
		near := slices.IndexFunc(n.domains, func(d domain) bool { return d.numa == n.Hardware.GPUs[gpu].NUMA })
		if near >= 0 && want > 0 {
			want -= p.takeFrom(near, ceilDiv(want, bits.OnesCount64(gpus)))
		}
		gpus &^= 1 << gpu
	}
	for want > 0 {
		best := p.bestDomain(want)
		if best < 0 {
			return nil
		}
		want -= p.takeFrom(best, want)
	}
	slices.Sort(p.picked)
	return p.picked
}

// worth is how many CPUs a core can still give.
func (p *corePicker) worth(core []int) (free int) {
	for _, id := range core {
		free += flag(!p.taken[id])
	}
	if p.threads > 0 {
		return min(free, p.threads) * flag(free == len(core))
	}
	return free
}

func (p *corePicker) measure() {
	p.free, p.quota = make([]int, len(p.node.domains)), make([]int, p.node.sockets)
	for i, d := range p.node.domains {
		for _, core := range d.cores {
			if p.wholeDomains && slices.ContainsFunc(core, func(id int) bool { return p.taken[id] }) {
				p.free[i] = 0
				break
			}
			p.free[i] += p.worth(core)
		}
		p.quota[d.socket] += p.free[i]
	}
	if p.perSocket > 0 {
		for s, free := range p.quota {
			p.quota[s] = min(p.perSocket, free/p.taskCPUs) * p.taskCPUs
		}
	}
}

func (p *corePicker) gives(domain int) int {
	return min(p.free[domain], p.quota[p.node.domains[domain].socket])
}

func (p *corePicker) bestDomain(want int) int {
	cpus := p.node.Hardware.CPUs
	best := -1
	// The first pick looks for one domain that holds everything. Later ones stay on the socket.
	away := func(d int) int {
		if len(p.picked) == 0 {
			return flag(p.gives(d) < want)
		}
		return flag(cpus[p.node.domains[d].cores[0][0]].Socket != cpus[p.picked[len(p.picked)-1]].Socket)
	}
	for i, d := range p.node.domains {
		if p.gives(i) > 0 && (best < 0 || cmp.Or(
			away(i)-away(best),
			bestFit(p.quota[d.socket], p.quota[p.node.domains[best].socket], want),
			bestFit(p.gives(i), p.gives(best), want),
		) < 0) {
			best = i
		}
	}
	return best
}

// takeFrom takes up to want CPUs from a domain, and returns what they are worth.
// It takes whole cores while it can use them up, then cores that are already split, and only then splits one.
func (p *corePicker) takeFrom(domain, want int) (got int) {
	d := &p.node.domains[domain]
	want = min(want, p.gives(domain))
	if want <= 0 {
		return 0
	}
	if p.wholeDomains {
		want = p.free[domain]
	}
	for round := 0; round < 3 && got < want; round++ {
		for _, core := range d.cores {
			worth := p.worth(core)
			whole := worth == len(core) || p.threads > 0
			if got >= want || worth == 0 || round == 0 && (!whole || worth > want-got) || round == 1 && whole {
				continue
			}
			if p.threads == 0 {
				worth = min(worth, want-got)
			}
			left := worth
			for _, id := range core {
				if !p.taken[id] && (left > 0 || p.threads > 0) {
					p.taken[id], p.picked, left = true, append(p.picked, id), left-1
				}
			}
			got += worth
		}
	}
	p.free[domain] -= got
	if p.perSocket > 0 {
		got = min(got, want, p.quota[d.socket]) // What a whole core has over does not serve another socket's tasks.
	}
	p.quota[d.socket] -= got
	return got
}

// idleThreads lists those of the rising ids that come after the first few of their core.
func idleThreads(cpus []topology.CPU, ids []int, threadsPerCore int) (idle []int) {
	if threadsPerCore == 0 {
		return nil
	}
	for i, id := range ids {
		if i >= threadsPerCore && id < len(cpus) && cpus[ids[i-threadsPerCore]].Core == cpus[id].Core {
			idle = append(idle, id)
		}
	}
	return idle
}

// coreRule is how the job uses a node's cores, and whether that takes more than counting free CPUs.
func (d *demand) coreRule(n *node) (rule coreRule, byID bool) {
	if n.smt {
		rule.threads = d.ThreadsPerCore
		if d.TasksPerCore > 0 && !d.Overcommit {
			rule.threads = min(cmp.Or(rule.threads, many), d.TasksPerCore*max(1, d.CPUsPerTask))
		}
	}
	rule.wholeDomains = d.Exclusive == job.ExclusiveNUMA
	if !d.Overcommit && d.TasksPerSock > 0 {
		rule.perSocket = d.TasksPerSock
		rule.taskCPUs = max(1, d.CPUsPerTask)
	}
	return rule, rule != coreRule{}
}
