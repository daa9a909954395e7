package importer

// This file turns the tree of accounts in a dump into [accounts.NAME] tables, which form no tree.
// Their limits are the job of limits.go.

import (
	"math"
	"slices"
	"strings"
)

const (
	rootAccount = "root"
	// sharesOfParent is how a dump writes Fairshare=parent.
	sharesOfParent = math.MaxInt32
	// totalShares is what the shares of a tree's accounts add up to once it is flat.
	totalShares = 10_000
)

// account is one of Slurm's. That of the cluster's own line is root, which has no parent.
type account struct {
	name     string // This is in lower case.
	line     line
	parent   *account
	children []*account
	members  []member
}

// member is a user's line under an account. A user has one for each partition, if their terms differ.
type member struct {
	name string
	line line
}

func (a *account) memberNames() []string {
	var names []string
	for _, m := range a.members {
		names = append(names, m.name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// accountRules is what slurm.conf says about accounts.
type accountRules struct {
	areRequired    bool // A user who was in no account could not submit.
	enforcesLimits bool
	// budgetPeriod is that after which Slurm forgot usage, and is empty if a budget cannot have it.
	budgetPeriod string
	usageReset   *setting // It may be nil.
}

func (c *converter) readAccountRules() accountRules {
	enforce := c.global.use("AccountingStorageEnforce")
	rules := accountRules{
		areRequired:    enforce.mentions("associations", "limits", "qos", "safe", "wckeys", "all", "1", "2"),
		enforcesLimits: enforce.mentions("limits", "safe", "all", "2"),
		usageReset:     c.global.find("PriorityUsageResetPeriod"),
	}
	for _, period := range []string{"month", "quarter", "year"} {
		if rules.usageReset.mentions(period) {
			rules.budgetPeriod = period
		}
	}
	if enforce.mentions("nojobs", "nosteps") {
		enforce.markDropped("every job and step is recorded")
	}
	return rules
}

// readAccounts sets c.accountRules and, if there is a dump, c.accounts.
func (c *converter) readAccounts() {
	c.accountRules = c.readAccountRules()
	if len(c.dumpLines) == 0 {
		return
	}
	root := &account{name: rootAccount, line: c.dumpLines[0]}
	c.accounts = []*account{root}
	byName := map[string]*account{rootAccount: root}
	parent := root
	for _, l := range c.dumpLines {
		head := l.head()
		head.used = true
		l.use("Description", "Organization", "Comment", "Classification")
		name := strings.ToLower(head.value)
		switch {
		case head.hasKey("Cluster"):
			if own := c.global.find("ClusterName"); own != nil && !strings.EqualFold(own.value, name) {
				c.fail(head.errorf("the dump is of %.40q, and slurm.conf of %.40q", name, own.value))
			}
		case head.hasKey("User"):
			parent.members = append(parent.members, member{name: head.value, line: l})
		case head.hasKey("Parent") && byName[name] == nil:
			c.fail(head.errorf("no Account line above defines %.40q", name))
		case head.hasKey("Parent"):
			parent = byName[name]
		case byName[name] != nil:
			c.fail(head.errorf("%.40q is defined twice; keep one line for it", name))
		case len(c.accounts) > maxAccounts:
			c.fail(head.errorf("there are over %d accounts; remove those that are no longer used", maxAccounts))
		default:
			byName[name] = &account{name: name, line: l, parent: parent}
			parent.children = append(parent.children, byName[name])
			c.accounts = append(c.accounts, byName[name])
		}
	}
}

func (c *converter) writeAccounts() {
	enforce := c.global.use("AccountingStorageEnforce")
	if c.accounts == nil {
		if c.accountRules.areRequired {
			c.differs("anyone may submit, and no limit or share from Slurm's database holds; "+giveDump, enforce)
		}
		return
	}
	if enforce.mentions("qos", "wckeys", "limits", "safe", "all") {
		c.differs("a QOS and a wckey are free labels, and a dump has none of a QOS's limits; "+
			"`sacctmgr show qos` lists them, to be set under [limits]", enforce)
	}
	if !c.accountRules.areRequired && len(c.accounts) > 1 {
		c.differs("a job may name only an account that its owner is in, which Slurm did not require", enforce)
	}
	c.checkMembers()
	shares := c.flatShares()
	for _, a := range c.inOrderOfDefaults() {
		c.out.section("[accounts." + c.validName(a.name) + "]")
		c.out.set("users", a.memberNames())
		c.out.set("shares", shares[a])
		c.writeAccountLimits(a)
	}
	c.writeUserLimits()
}

// checkMembers records what is lost of the members' own terms, other than their limits.
func (c *converter) checkMembers() {
	for _, a := range c.accounts {
		for _, m := range a.members {
			if m.name == "root" {
				m.line.use("AdminLevel")
			}
			if partition := m.line.use("Partition"); partition != nil {
				c.differs("a member of an account for one partition is now a member for all", partition)
			}
		}
	}
}

// inOrderOfDefaults returns the accounts that have members. A job goes to its owner's first account in the file, so
// as far as possible each user's default comes before their others.
func (c *converter) inOrderOfDefaults() []*account {
	byName := map[string]*account{}
	for _, a := range c.accounts {
		byName[a.name] = a
	}
	defaults := map[string]*setting{} // Its keys are users.
	for _, a := range c.accounts {
		for _, m := range a.members {
			if chosen := m.line.use("DefaultAccount"); chosen != nil && defaults[m.name] == nil {
				defaults[m.name] = chosen
			}
		}
	}

	var ordered []*account
	visited := map[*account]bool{}
	var visit func(a *account)
	visit = func(a *account) {
		if a == nil || a.parent == nil || len(a.members) == 0 || visited[a] {
			return
		}
		visited[a] = true
		for _, m := range a.members {
			if chosen := defaults[m.name]; chosen != nil {
				visit(byName[strings.ToLower(chosen.value)])
			}
		}
		ordered = append(ordered, a)
	}
	for _, a := range c.accounts {
		visit(a)
	}

	for _, a := range ordered {
		for _, m := range a.members {
			if chosen := defaults[m.name]; chosen != nil && !strings.EqualFold(chosen.value, a.name) {
				c.differs("a job without --account goes to its owner's first account in the file, "+
					"which for these users is not their default", chosen)
			}
			delete(defaults, m.name)
		}
	}
	return ordered
}

// flatShares returns the shares of the accounts. It returns none if the order ignores them, as Slurm's did.
func (c *converter) flatShares() map[*account]int {
	const mostShares = 1_000_000
	if !c.ranksByShares() {
		for _, l := range c.dumpLines {
			l.use("Fairshare")
		}
		return nil
	}
	root := c.accounts[0]
	root.line.use("Fairshare")
	for _, m := range root.members {
		if c.sharesOf(m.line) != 1 {
			m.line.find("Fairshare").markDropped("a user who is in no account has one share")
		}
	}

	shares := map[*account]int{}
	isFlat := len(c.accounts) == len(root.children)+1
	fractions := map[*account]float64{root: 1}
	for _, a := range c.accounts { // A parent comes before its children.
		ofMembers := c.sharesOfMembers(a)
		total := ofMembers
		for _, child := range a.children {
			total += c.sharesOf(child.line)
		}
		for _, child := range a.children {
			fractions[child] = fractions[a] * float64(c.sharesOf(child.line)) / float64(total)
		}
		switch {
		case ofMembers == 0:
		case isFlat:
			shares[a] = min(c.sharesOf(a.line), mostShares)
		default:
			shares[a] = max(1, int(math.Round(totalShares*fractions[a]*float64(ofMembers)/float64(total))))
		}
	}
	if !isFlat {
		c.differs("accounts form no tree: each has its part of the whole as its shares, and what one does not use " +
			"goes to all the others, not first to those of its parent")
	}
	return shares
}

// sharesOfMembers adds up the shares of an account's users. Those of root count as none, since they get no table.
func (c *converter) sharesOfMembers(a *account) int {
	if a.parent == nil || len(a.members) == 0 {
		return 0
	}
	first := a.members[0].line
	ofFirst := c.sharesOf(first)
	total := 0
	for _, m := range a.members {
		shares := c.sharesOf(m.line)
		total += shares
		if shares != ofFirst {
			c.differs("the members of an account have equal shares", first.find("Fairshare"), m.line.find("Fairshare"))
		}
	}
	return total
}

// sharesOf returns the Fairshare of a line, which is at least 1.
func (c *converter) sharesOf(l line) int {
	given := l.use("Fairshare")
	if !given.mentions("parent") && c.number(given) != sharesOfParent {
		return max(1, c.number(given))
	}
	if l.head().hasKey("Account") {
		given.markDropped("an account that used its parent's shares has one share within that parent")
	}
	return 1
}
