package importer

// This file carries over who may use a partition. In Slurm a job must pass every list, and in skerry any one.

import (
	"strings"
)

// writeAccess writes who may use a partition, and whether it is closed.
func (c *converter) writeAccess(l line) {
	isClosed := c.isClosed(l)
	groups := restriction(l, "AllowGroups")
	if groups != nil {
		c.out.set("groups", splitFeatures(groups.value))
	}
	if c.forModel {
		c.out.set("closed", isClosed) // Whoever runs the tests may use every open partition.
		return
	}

	accounts := restriction(l, "AllowAccounts")
	denied := l.use("DenyAccounts")
	if accounts == nil && denied != nil && denied.value != "" {
		accounts = denied // Slurm ignores this list beside the other.
	}
	needsAnAccount := c.accounts != nil && c.accountRules.areRequired
	switch rootOnly := l.use("RootOnly"); {
	case rootOnly != nil && isYes(rootOnly.value):
		c.out.set("users", []string{"root"})
		if groups != nil {
			isClosed = true
			c.differs(closedForTwoLists, rootOnly, groups)
		}
	case accounts != nil && c.accounts == nil:
		isClosed = true
		c.differs("a partition for certain accounts is closed, since their members are not known; "+giveDump, accounts)
	case accounts != nil && groups != nil:
		isClosed = true
		c.writeAllowedAccounts(accounts)
		c.differs(closedForTwoLists, accounts, groups)
	case accounts != nil || needsAnAccount && groups == nil:
		if !c.writeAllowedAccounts(accounts) {
			isClosed = true
			c.differs("a partition is closed, since no account that may use it has a member", accounts)
		}
	case needsAnAccount:
		c.differs("the members of these groups may use their partition even if they are in no account", groups)
	}
	c.out.set("closed", isClosed)
}

const (
	giveDump          = "run `sacctmgr dump CLUSTER file=FILE`, and import again with --accounts FILE"
	closedForTwoLists = "a partition with two lists is closed, since being in either would now be enough; " +
		"keep one list, and remove closed"
)

// restriction returns a list of those who may use a partition, or nil if it keeps nobody out.
func restriction(l line, key string) *setting {
	list := l.use(key)
	if list == nil || list.value == "" || strings.EqualFold(list.value, "ALL") {
		return nil
	}
	return list
}

// isClosed reports whether a partition's State kept new jobs from running.
func (c *converter) isClosed(l line) bool {
	state := l.use("State")
	if state == nil || strings.EqualFold(state.value, "UP") {
		return false
	}
	if strings.EqualFold(state.value, "DOWN") {
		c.differs("a partition that was down is closed, so jobs are refused where they used to wait", state)
	}
	return true
}

// writeAllowedAccounts writes those whom an AllowAccounts or a DenyAccounts lets in, and reports whether there are
// any. Either list stands for the accounts beneath those that it names too. With nil, all accounts are let in.
func (c *converter) writeAllowedAccounts(list *setting) bool {
	listed := map[string]bool{}
	if list != nil {
		for _, name := range splitFeatures(strings.ToLower(list.value)) {
			listed[name] = true
		}
	}
	listsAllowed := list != nil && list.hasKey("AllowAccounts")
	var accounts, users []string
	for _, a := range c.accounts { // A parent comes before its children.
		listed[a.name] = listed[a.name] || a.parent != nil && listed[a.parent.name]
		switch {
		case listed[a.name] != listsAllowed || len(a.members) == 0:
		case a.parent == nil:
			users = a.memberNames() // The members of root are in no account here.
		default:
			accounts = append(accounts, cleanName(a.name))
		}
	}
	root := c.accounts[0]
	c.charge(len(c.accounts)+len(root.members)+sizeOfNames(accounts)+sizeOfNames(users), root.line.head())
	c.out.set("users", users)
	c.out.set("accounts", accounts)
	return len(users)+len(accounts) > 0
}
