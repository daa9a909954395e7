//go:build long

package integration

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"skerry/integration/lab"
)

// These parts of scripts make data that cannot be compressed.
const (
	// newEnvironment exports 100 kB.
	newEnvironment = "export BULK=$(head -c 75000 /dev/urandom | base64 -w0)"
	// newLargeScript writes large.sh, of 3.9 MB.
	newLargeScript = "{ echo '#!/bin/sh'; echo exit; head -c 2880000 /dev/urandom | base64; } > large.sh"
)

// startThreeVoters returns a cluster with no spare node, so that no voter can be replaced.
func startThreeVoters(t *testing.T) (c *lab.Cluster, leader, follower string) {
	c = lab.Start(t, lab.Options{Hosts: lab.Names(3)})
	leader = awaitWholeCluster(c)
	return c, leader, c.Other(leader)
}

func limitEveryLink(c *lab.Cluster) {
	for _, h := range c.Hosts() {
		h.LimitRate(100)
	}
}

// requireCaughtUp stops the third voter, so that a job is accepted only if the follower holds every entry.
func requireCaughtUp(t *testing.T, c *lab.Cluster, leader, follower string, terms int) {
	awaitWholeCluster(c)
	c.Signal(c.Other(leader, follower), syscall.SIGKILL)
	c.Host(leader).Must("sbatch --hold --wrap true")
	if now := countTerms(c); now != terms {
		t.Errorf("there were %d needless elections", now-terms)
	}
}

func TestAVoterCatchesUpOnASlowLink(t *testing.T) {
	c, leader, follower := startThreeVoters(t)
	terms := countTerms(c)
	c.Signal(follower, syscall.SIGKILL)
	for range 5 {
		c.Host(leader).Must("for i in $(seq 100); do " + newEnvironment + "; sbatch --hold --wrap true; done")
	}
	limitEveryLink(c)
	c.StartDaemon(follower)
	requireCaughtUp(t, c, leader, follower, terms)
}

// outrunVoter kills a follower, and has the leader drop entries that it lacks, so that it needs a snapshot.
func outrunVoter(t *testing.T, c *lab.Cluster, leader, follower string) {
	c.Signal(follower, syscall.SIGKILL)
	// The first jobs make the snapshot large, and the others push the start of the log out.
	c.Host(leader).Must("for i in $(seq 12); do " + newLargeScript + "; sbatch --hold large.sh; done")
	firstSegment := c.Path(fmt.Sprintf("state/%s/raft/%020d.log", leader, 1))
	if _, err := os.Stat(firstSegment); err != nil {
		t.Fatal(err)
	}
	lab.Eventually(t, func() error {
		c.Host(leader).Must(newLargeScript + "; scancel $(sbatch --parsable --hold large.sh)")
		if _, err := os.Stat(firstSegment); err == nil {
			return fmt.Errorf("the leader still has %s", firstSegment)
		}
		return nil
	})
}

func TestAVoterGetsASnapshotOnASlowLink(t *testing.T) {
	c, leader, follower := startThreeVoters(t)
	terms := countTerms(c)
	outrunVoter(t, c, leader, follower)
	limitEveryLink(c)
	c.StartDaemon(follower)
	requireCaughtUp(t, c, leader, follower, terms)
}

func TestAVoterVotesAfterItsSnapshotIsCutOff(t *testing.T) {
	c, leader, follower := startThreeVoters(t)
	outrunVoter(t, c, leader, follower)
	limitEveryLink(c)
	c.StartDaemon(follower)
	c.Host(follower).Becomes("ls -d "+c.Path("state/"+follower+"/raft/snapshots/*.tmp")+" | wc -l", "1")
	c.Host(leader).Unplug()
	c.AwaitLeader(c.Other(leader, follower), 3, leader)
}

func TestTheLargestJobIsAcceptedOnSlowLinks(t *testing.T) {
	c, leader, follower := startThreeVoters(t)
	terms := countTerms(c)
	limitEveryLink(c)
	sentBefore := c.Host(leader).SentBytes()
	// The kernel allows an environment of a quarter of the stack's limit.
	c.Host(follower).Must(newLargeScript + `; ulimit -s 32768
		for i in $(seq 20); do export BULK$i=$(head -c 75000 /dev/urandom | base64 -w0); done
		sbatch --hold large.sh`)
	if sent := c.Host(leader).SentBytes() - sentBefore; sent < 5.9e6 {
		t.Fatalf("the leader sent only %d bytes", sent)
	}
	requireCaughtUp(t, c, leader, follower, terms)
}
