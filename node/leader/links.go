package leader

// This file makes each link of `skerry web` work once, on whichever node it is used. The leader keeps the links that
// are still to be used, and not those that have been. So an election, which loses them all, revives none.

import (
	"fmt"
	"slices"
	"time"

	"skerry/node/api"
)

// maxLinksOfUser bounds one user's links. A further one ends their oldest.
const maxLinksOfUser = 16

// signInLinks has each user's links, with the oldest first.
type signInLinks map[uint32][]*signInLink

type signInLink struct {
	id      string
	expires time.Time
	// usedBy is the id of the call that used it, whose repeat must get the same answer.
	usedBy string
}

func (l signInLinks) find(uid uint32, id string) *signInLink {
	i := slices.IndexFunc(l[uid], func(link *signInLink) bool { return link.id == id })
	if i < 0 {
		return nil
	}
	return l[uid][i]
}

func (c *Core) expectLink(now time.Time, call *activeCall, _ *api.None) {
	for uid, links := range c.links {
		if now.After(links[len(links)-1].expires) {
			delete(c.links, uid)
		}
	}
	uid := call.User.UID
	// A repeat of this call may reach another leader. It gets another id there, so no two leaders know one link.
	id := fmt.Sprintf("%.32s-%x", call.ID, now.UnixNano())
	if c.links.find(uid, id) == nil {
		links := append(c.links[uid], &signInLink{id: id, expires: now.Add(api.LinkLifetime)})
		c.links[uid] = links[max(0, len(links)-maxLinksOfUser):]
	}
	call.reply(id)
}

func (c *Core) useLink(now time.Time, call *activeCall, id *string) {
	const remedy = "; get another with `skerry web`"
	link := c.links.find(call.User.UID, *id)
	switch {
	case link == nil || now.After(link.expires):
		call.fail(api.Errorf(api.BadToken, "this link is too old, or from before the cluster's last election"+remedy))
	case link.usedBy != "" && link.usedBy != call.ID:
		call.fail(api.Errorf(api.BadToken, "this link has been used, and works only once"+remedy))
	default:
		link.usedBy = call.ID
		call.reply(api.None{})
	}
}
