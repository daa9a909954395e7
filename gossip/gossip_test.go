package gossip

import (
	"errors"
	"log/slog"
	"net/netip"
	"testing"
	"time"

	"skerry/bus"
)

const quick = 100 * time.Millisecond

func tryStart(t *testing.T, probe time.Duration, name, id string, peers ...string) (*Gossip, error) {
	return tryStartLogged(t, slog.New(slog.DiscardHandler), probe, name, id, peers...)
}

func tryStartLogged(
	t *testing.T, log *slog.Logger, probe time.Duration, name, id string, peers ...string,
) (*Gossip, error) {
	b, err := bus.Listen(bus.Config{Secret: []byte("s"), ID: id, Name: name, Addr: "127.0.0.1:0"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	g, err := Start(Config{
		Bus:           b,
		Seeds:         peers,
		ProbeInterval: probe,
		Log:           log,
		OnChange:      func() {},
		OnMessage:     func([]byte) {},
	})
	if err == nil && probe == quick {
		t.Cleanup(g.Close)
	} else if err == nil {
		t.Cleanup(g.cancel) // Close could wait for a part of the probe interval.
	}
	return g, err
}

func start(t *testing.T, name, id string, peers ...string) *Gossip {
	return startAt(t, quick, name, id, peers...)
}

func startAt(t *testing.T, probe time.Duration, name, id string, peers ...string) *Gossip {
	g, err := tryStart(t, probe, name, id, peers...)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func (g *Gossip) addr() string { return g.config.Bus.Self().Addr }

func sees(t *testing.T, g *Gossip, name string, want func(Member) bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		member, ok := g.Lookup(name)
		if ok && want(member) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s is %+v", name, member)
		}
	}
}

func TestMetaSpreadsAndFailureShows(t *testing.T) {
	a := start(t, "a", "1")
	b := start(t, "b", "2", a.addr())
	c := start(t, "c", "3", a.addr())
	c.UpdateMeta(func(meta *Meta) { meta.Term = 7 })
	sees(t, b, "c", func(m Member) bool { return m.Term == 7 && !m.Down() })
	c.config.Bus.Close()
	sees(t, b, "c", Member.Down)
	b.Forget("c")
	if members := b.Members(); len(members) != 2 {
		t.Errorf("members are %+v", members)
	}
}

func TestAnUpdateDoesNotWaitForTheNextRound(t *testing.T) {
	const never = time.Hour
	a := startAt(t, never, "a", "1")
	b := startAt(t, never, "b", "2", a.addr())
	c := startAt(t, never, "c", "3", a.addr())
	sees(t, b, "c", func(Member) bool { return true })
	c.UpdateMeta(func(meta *Meta) { meta.Term = 7 })
	sees(t, b, "c", func(m Member) bool { return m.Term == 7 })
}

func TestNodeComesBackElsewhere(t *testing.T) {
	a := start(t, "a", "1")
	b := start(t, "b", "2", a.addr())
	for _, id := range []string{"2", "wiped"} {
		b.config.Bus.Close()
		b = start(t, "b", id, a.addr())
		sees(t, a, "b", func(m Member) bool { return m.ID == id && m.Addr == b.addr() && !m.Down() })
	}
}

func TestSecondMachineWithANameIsTurnedAway(t *testing.T) {
	a := start(t, "a", "1")
	b := start(t, "b", "2", a.addr())
	sees(t, a, "b", func(Member) bool { return true })
	// The last has the first's id too, as a cloned disk would.
	for _, second := range [][2]string{{"a", "3"}, {"b", "3"}, {"b", "2"}} {
		g, err := tryStart(t, quick, second[0], second[1], a.addr())
		if err == nil {
			err = <-g.Failed()
		}
		if !errors.Is(err, ErrNameTaken) {
			t.Errorf("%v: got %v", second, err)
		}
	}
	if member, _ := a.Lookup("b"); member.Addr != b.addr() || len(a.Failed())+len(b.Failed()) > 0 {
		t.Errorf("the first machines were disturbed: %+v", member)
	}
}

func TestGuessedAddressGivesWayToOneThatWorks(t *testing.T) {
	a := start(t, "a", "1")
	works := a.addr()
	a.listMu.Lock()
	_ = a.list.Shutdown()
	list, err := a.newList(netip.MustParseAddr("127.0.0.2"))
	a.list = list
	a.addrGuessed = true
	a.listMu.Unlock()
	if err != nil {
		t.Fatal(err)
	}
	sees(t, start(t, "b", "2", works), "a", func(m Member) bool { return m.Addr == works })
}

func TestPickAddress(t *testing.T) {
	var local []netip.Addr
	for _, ip := range []string{"127.0.0.1", "fe80::1", "172.17.0.1", "10.1.2.3"} {
		local = append(local, netip.MustParseAddr(ip))
	}
	if ip, guessed, _ := pickAddress(local, netip.Prefix{}); ip != local[2] || !guessed {
		t.Errorf("with no network: %v, %v", ip, guessed)
	}
	if ip, guessed, _ := pickAddress(local, netip.MustParsePrefix("10.1.0.0/16")); ip != local[3] || guessed {
		t.Errorf("with a network: %v, %v", ip, guessed)
	}
	if _, _, err := pickAddress(local, netip.MustParsePrefix("192.168.0.0/16")); err == nil {
		t.Error("a network that the machine is not on was accepted")
	}
}

// The node has no peers, so nothing is sent to or from these addresses.
func TestNodeGoesBackToAnAddressThatWorked(t *testing.T) {
	g := startAt(t, time.Hour, "a", "1")
	cluster := netip.MustParseAddr("10.9.0.1")
	public := netip.MustParseAddr("192.0.2.5")
	other := netip.MustParseAddr("192.0.2.6")
	g.listMu.Lock()
	g.replaceList(cluster)
	g.listMu.Unlock()
	for i, c := range []struct {
		local   []netip.Addr
		want    netip.Addr
		guessed bool
	}{
		{[]netip.Addr{public, cluster}, cluster, false},
		{[]netip.Addr{public}, public, true},
		{[]netip.Addr{other}, other, true},
		{[]netip.Addr{public, other}, other, true},
		{[]netip.Addr{public, other, cluster}, cluster, false},
		{[]netip.Addr{public, other, cluster}, cluster, false},
	} {
		g.reconsiderAddress(c.local)
		if got := g.advertisedIP(); got != c.want || g.addrGuessed != c.guessed {
			t.Fatalf("change %d: the node is at %s, guessed %t; want %s, %t",
				i, got, g.addrGuessed, c.want, c.guessed)
		}
	}
}
