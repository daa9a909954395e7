package node

import (
	"fmt"
	"math"
	"os"
	"strconv"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/state"
	"skerry/node/users"
)

// nobody is an id that the kernel gives to no user.
const nobody = math.MaxUint32

// identify says who makes a call, and looks up no more than the call needs. Only a submission fails for
// a look-up. Any other call goes on without an admin's rights.
func (d *daemon) identify(c *localCall, peer credentials) error {
	if int(peer.Pid) == os.Getpid() {
		// The web page calls for visitors, who own no job and are no admins.
		c.User = job.User{UID: nobody}
		c.Root = false
		return nil
	}
	c.User = job.User{UID: peer.Uid, GID: peer.Gid, Groups: peer.groups, Name: strconv.Itoa(int(peer.Uid))}
	if c.Op == string(api.Submit) {
		owner, err := d.users.Describe(c.User)
		if setup := d.agent.Setup(); err == nil && setup != nil {
			err = d.users.CheckLimited(owner, setup.LimitedUsers, setup.LimitedGroups)
		}
		if err != nil {
			return fmt.Errorf("on %s, %w; submit again when its directory service answers", d.Name, err)
		}
		c.User = owner
		return nil
	}
	if recordsCaller(c.Op) {
		c.User.Name, _ = d.users.Name(users.Passwd, c.User.Name) // The number will do for a record.
	}
	if !c.Root && c.Op != string(api.Members) {
		c.User.GroupNames, c.lookupFailure = d.users.Among(c.User, d.adminGroups())
	}
	return nil
}

// recordsCaller reports whether a call may put its caller's name on a job or a node.
func recordsCaller(op string) bool {
	switch op {
	case string(api.Cancel), string(api.Control), string(api.Update), string(api.UpdateNodes):
		return true
	}
	return false
}

// adminGroups is the groups to look for. Until a leader has spoken, the file is the best guess at them.
func (d *daemon) adminGroups() []string {
	if setup := d.agent.Setup(); setup != nil {
		return setup.Admins
	}
	return d.started.Settings.Admins
}

// caller is who makes a call that nodes answer among themselves.
func (d *daemon) caller(c *localCall) state.Caller {
	setup := d.agent.Setup()
	admin := c.Root || setup != nil && c.User.InAny(setup.Admins)
	return state.Caller{UID: c.User.UID, Name: c.User.Name, Admin: admin}
}

// explainDenial adds to a refusal that the caller may have been an admin after all.
func (c *localCall) explainDenial(err error) error {
	if c.lookupFailure == nil || !api.Is(err, api.Denied) {
		return err
	}
	return api.Errorf(api.Denied, "%v; whether you are an admin is not known, as %v", err, c.lookupFailure)
}
