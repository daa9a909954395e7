package consensus

// This file words why a cluster has no leader that works, from the last clusterInfo and from gossip. It does no I/O.

import (
	"fmt"
	"slices"
	"strings"

	"skerry/bus"
	"skerry/gossip"
)

// explainStall is for a leader whose voters answer its heartbeats, but of whom no majority takes entries.
func explainStall(info clusterInfo) string {
	text := fmt.Sprintf("nothing can be recorded, because of the voters %s, %s store no entries; ",
		strings.Join(info.voterNames(), ", "), strings.Join(info.Stalled, ", "))
	if len(info.DiskFull) > 0 {
		return text + "the disk is full on " + strings.Join(info.DiskFull, ", ") + ", so free some space there"
	}
	return text + "see `skerry status` on them"
}

// voterFaults names the voters by what gossip says is wrong with them.
type voterFaults struct {
	down     []string
	noLog    []string // These are up, but their logs are damaged or gone.
	diskFull []string
	// longestLog is the voter that is up and whose log holds most. A sound log wins a tie.
	longestLog gossip.Member
}

// findVoterFaults takes the live members by id.
func findVoterFaults(info clusterInfo, live map[string]gossip.Member) voterFaults {
	var faults voterFaults
	for _, replica := range info.Replicas {
		if !replica.Voter {
			continue
		}
		member, up := live[replica.ID]
		if !up {
			faults.down = append(faults.down, replica.Name)
			continue
		}
		sound := member.ReplicaID != ""
		if !sound {
			faults.noLog = append(faults.noLog, replica.Name)
		} else if member.DiskFull {
			faults.diskFull = append(faults.diskFull, replica.Name)
		}
		longest := faults.longestLog.LastIndex
		if member.LastIndex > longest || (member.LastIndex == longest && sound) {
			faults.longestLog = member
		}
	}
	return faults
}

// explainNoLeader says why a node is connected to no leader.
func explainNoLeader(self bus.Peer, info clusterInfo, members []gossip.Member) string {
	live := map[string]gossip.Member{}
	for _, member := range members {
		if !member.Down() {
			live[member.ID] = member
		}
	}
	faults := findVoterFaults(info, live)
	voters := strings.Join(info.voterNames(), ", ")
	leader, leaderUp := live[info.Leader.ID]
	anotherLeads := leaderUp && leader.Term != 0 && leader.ID != self.ID

	switch {
	case info.noMajorityWithout(faults.noLog):
		return explainDamage(faults)
	case info.noMajorityWithout(slices.Concat(faults.down, faults.noLog)):
		return explainNoMajority(info.voterNames(), faults)
	case anotherLeads:
		return fmt.Sprintf("the leader, %s, cannot be reached from %s; check with `skerry check` that the network "+
			"lets TCP through to %s, or %s", leader.Name, self.Name, leader.Addr, networkRemedy)
	case voters == "":
		return "looking for the leader"
	case len(faults.diskFull) > 0:
		return fmt.Sprintf("none of the voters %s can lead, since the disk that holds the cluster's state is full "+
			"on %s; free some space there", voters, strings.Join(faults.diskFull, ", "))
	default:
		return "waiting for the voters " + voters + " to elect a leader"
	}
}

// explainNoMajority is for a cluster that could elect a leader again if its voters were started.
func explainNoMajority(voters []string, faults voterFaults) string {
	majority := len(voters)/2 + 1
	text := fmt.Sprintf("there is no leader, because that takes %d of the voters %s; ",
		majority, strings.Join(voters, ", "))
	if len(faults.noLog) > 0 {
		text += "the log is damaged or gone on " + strings.Join(faults.noLog, ", ") + "; "
	}
	// A node is named twice while both its old replica and the successor are voters.
	missing := slices.Compact(faults.down)
	return text + "missing: " + strings.Join(missing, ", ") +
		". Start them, or if they are lost for good, see `skerry recover`"
}

// explainDamage is for a cluster that can never again elect a leader by itself.
func explainDamage(faults voterFaults) string {
	text := "no leader can be elected, because the log is damaged or gone on " + strings.Join(faults.noLog, ", ") +
		"; what is left has been kept. "
	switch {
	case len(faults.down) > 0:
		return text + "Start " + strings.Join(faults.down, ", ") +
			", whose log may hold more; if that is lost for good, see `skerry recover`"
	case faults.longestLog.Name == "":
		return text + "Run `skerry recover` with a backup"
	default:
		return text + fmt.Sprintf("The log of %s holds most: stop skerry on %[1]s, run `skerry recover` there, "+
			"and start it again", faults.longestLog.Name)
	}
}
