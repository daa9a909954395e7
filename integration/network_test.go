package integration

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
)

func TestARunningNodeFollowsItsNewAddress(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3)})
	leader := c.AwaitLeader("n1", 3).Leader
	follower := c.Other(leader)
	h := c.Host(c.Other(leader, follower))
	for i, name := range []string{follower, leader} {
		moved := c.Host(name)
		address := fmt.Sprint("10.77.9.", i+1)
		id := h.Submit("-w " + name + " -o /var/tmp/out --wrap 'echo printed; touch began; gate go'")
		h.Becomes("ls began", "began")
		moved.ChangeAddress(address)
		h.ComesToSay("scontrol show node "+name, address)
		h.Prints("srun -w "+name+" hostname; touch go", name)
		h.Reaches(id, "COMPLETED")
		h.Prints("skerry logs "+id+"; rm began go", "printed")
		moved.Prints("srun -w "+h.Name+" hostname", h.Name)
		h.ComesToSay("skerry status", "it can take 1 failure")
	}
}

func TestTheVoterThatReachesMoreNodesTakesOver(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{})
	s := c.AwaitLeader("n1", 3)
	others := without(s.Voters, s.Leader)
	hub := c.Host(others[0])
	far := []*lab.Host{c.Host(others[1]), c.Host(c.Other(s.Voters...))}
	c.Host(s.Leader).DropPacketsFrom(far...)
	for _, h := range far {
		h.DropPacketsFrom(c.Host(s.Leader))
	}
	c.AwaitLog(s.Leader, "giving the lead")
	hub.ComesToSay("skerry status", "leader "+hub.Name, "it can take 1 failure")
	for _, h := range c.Hosts() {
		requireRanOnce(h, h.Submit("-w "+h.Name+" "+countingJob))
	}
	hub.Prints("cat ../log/*.log | grep -c 'giving the lead'", "1")
}

func TestANodeOnAnotherNetworkGetsNoVoteAndIsToldWhy(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2)})
	n1 := c.Host("n1")
	n3 := c.AddHost("n3")
	for i, h := range c.Hosts() {
		h.Must(fmt.Sprintf("ip addr add 10.88.0.%d/16 dev eth0", i+1))
	}
	n3.Must("ip addr del " + n3.Address + "/16 dev eth0")
	shared := c.Read("etc/skerry.toml")
	c.Write("etc/skerry.toml", strings.Replace(shared, `"n1,n2"`, `"10.88.0.1,10.88.0.2"`, 1))
	c.StartDaemon("n3")
	n3.ComesToSay("skerry status", "but advertises 10.77.", "set `network`")
	n1.ComesToSay("skerry status", "n3 runs at 10.88.0.3:7680, but does not connect", "set `network`", "Voters n1:")

	c.Write("etc/skerry.toml", "network = \"10.88.0.0/16\"\n"+c.Read("etc/skerry.toml"))
	for _, h := range c.Hosts() {
		c.Signal(h.Name, syscall.SIGTERM)
		c.StartDaemon(h.Name)
	}
	c.AwaitLeader("n3", 3)
}

func TestANodeThatTakesNoConnectionsIsNamed(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2)})
	n1 := c.Host("n1")
	walled := c.AddHost("walled")
	walled.RefuseConnections()
	c.StartDaemon("walled")
	n1.ComesToSay("skerry status", "walled advertises "+walled.Address+":7680, where the leader cannot reach it")
	n1.ComesToSay("skerry status", "walled: the other nodes cannot connect to it")
	walled.ClearFirewall()
	n1.Becomes("skerry status | grep -c advertises || true", "0")
	c.AwaitIdle()
}

func TestCheckNamesASmallerMTU(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2)})
	c.Host("n2").SetSwitchMTU(1000)
	r := c.Host("n1").Run("skerry check")
	if r.Status != 1 || !strings.Contains(r.Stdout, "n2 runs skerry, but large packets are lost") ||
		!strings.Contains(r.Stdout, "the same MTU") || strings.Contains(r.Stdout, "stop that program") {
		t.Errorf("got %s", r)
	}
}

func TestAFrozenMajorityIsKnownAtOnce(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3)})
	for _, leaderToo := range []bool{true, false} {
		c.Host("n1").ComesToSay("skerry status", "it can take 1 failure")
		awake := c.AwaitLeader("n1", 3).Leader
		if leaderToo {
			awake = c.Other(awake)
		}
		c.Host(awake).ComesToSay("scontrol ping", "is UP")
		frozen := without(lab.Names(3), awake)
		for _, name := range frozen {
			c.Signal(name, syscall.SIGSTOP)
			threadStates := fmt.Sprintf("cat /proc/%d/task/*/status | grep ^State | sort -u | cut -f2", c.PID(name))
			c.Host(awake).Becomes(threadStates, "T (stopped)")
		}
		if r := c.Host(awake).Run("scontrol ping"); r.Status == 0 || !strings.Contains(r.Stdout, "is DOWN") {
			t.Errorf("with %v frozen: %s", frozen, r)
		}
		for _, name := range frozen {
			c.Signal(name, syscall.SIGCONT)
		}
	}
}
