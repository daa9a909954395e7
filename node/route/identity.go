package route

// This file adds names to the ids that the kernel gave for a caller. A look-up may wait for a directory server, so
// each call gets no more of them than it needs.

import (
	"fmt"

	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/socket"
	"skerry/node/state"
	"skerry/node/users"
)

// describeOwner gives the caller of a submission their name, home, shell and the names of all their groups.
// Limits go by those names, so a submission fails if they cannot be looked up.
func (r *Router) describeOwner(call *socket.Call) error {
	if call.Visitor {
		return nil
	}
	if err := addGroups(call); err != nil {
		return fmt.Errorf("on %s, %w; submit again when its directory service answers", r.Node, err)
	}
	owner, err := r.users.Describe(call.User)
	if settings := r.settings(); err == nil && settings != nil {
		err = r.users.CheckLimited(owner, settings.LimitedUsers, settings.LimitedGroups)
	}
	if err != nil {
		return fmt.Errorf("on %s, %w; submit again when its directory service answers", r.Node, err)
	}
	call.User = owner
	return nil
}

// identify gives the caller of any other call the names of the admins' groups that they are in, and their own name
// if the call records it. If it returns an error, the call goes on, but perhaps without an admin's rights.
func (r *Router) identify(call *socket.Call) (lookupErr error) {
	if call.Visitor {
		return nil
	}
	if recordsCaller(call.Op) && call.Bearer == nil {
		call.User.Name, _ = r.users.Name(users.Passwd, call.User.Name) // After a failure, the number will do.
	}
	if call.Root || call.NoAdmin || call.Op == string(api.Members) {
		return nil
	}
	if err := addGroups(call); err != nil {
		return err
	}
	call.User.GroupNames, lookupErr = r.users.Among(call.User, r.adminGroups())
	return lookupErr
}

// recordsCaller reports whether a call may put its caller's name on a job, a node or an audit record.
func recordsCaller(op string) bool {
	switch op {
	case string(api.Cancel), string(api.Notify), string(api.Control), string(api.Update), string(api.UpdateNodes),
		string(api.Reserve), string(api.Reload), string(api.ConfirmedReload), string(api.Backup):
		return true
	}
	return false
}

// settings is nil until a leader has spoken to this node's agent.
func (r *Router) settings() *protocol.NodeSettings {
	if r.Agent == nil {
		return nil
	}
	return r.Agent.Setup()
}

func (r *Router) adminGroups() []string {
	if settings := r.settings(); settings != nil {
		return settings.Admins
	}
	return r.FileAdmins
}

// caller says who makes a call that is answered without the leader. Only settings that came from a leader make
// anyone but root an admin.
func (r *Router) caller(call *socket.Call) state.Caller {
	var adminGroups []string
	if settings := r.settings(); settings != nil {
		adminGroups = settings.Admins
	}
	return state.Caller{UID: call.User.UID, Name: call.User.Name, Admin: call.IsAdmin(adminGroups)}
}

// explainDenial adds to a refusal that the caller may be an admin after all, if identify failed.
func explainDenial(err, lookupErr error) error {
	if lookupErr == nil || !api.Is(err, api.Denied) {
		return err
	}
	return api.Errorf(api.Denied, "%v; whether you are an admin is not known, as %v", err, lookupErr)
}
