package connset

import (
	"net"
	"slices"
	"testing"
)

type fakeConn struct {
	net.Conn
	closed bool
}

func (c *fakeConn) Close() error {
	c.closed = true
	return nil
}

func TestASetClosesPresentAndLaterConnections(t *testing.T) {
	var set Set
	var early, present, late fakeConn
	_ = set.Add(&early).Close()
	tracked := set.Add(&present)
	if !early.closed || present.closed || !slices.Equal(set.List(), []*Conn{tracked}) {
		t.Errorf("the set holds %v, want only the open connection", set.List())
	}
	set.Close()
	set.Add(&late)
	if !present.closed || !late.closed || len(set.List()) > 0 {
		t.Errorf("after Close the connections are %+v and %+v, and the set holds %v", present, late, set.List())
	}
}
