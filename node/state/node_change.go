package state

// This file is `scontrol update` and `scontrol delete` of nodes.

import (
	"slices"

	"skerry/job"
	"skerry/node/schema"
)

// changeNodes changes all of the nodes or, if one is unknown or lacks a GPU that is named, none.
func (s *State) changeNodes(change *NodeChange, by Caller) *schema.Error {
	for _, name := range change.Names {
		if err := s.checkNodeAndGPUs(name, change.GPUs); err != nil {
			return err
		}
	}
	if change.Verb == schema.CancelReboot {
		return s.cancelReboots(change.Names, by)
	}
	s.auditNodeChange(change, by)
	notice := &schema.Notice{Reason: change.Reason, By: by.Name, At: s.now}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(change.Names))) {
		s.changeNode(*s.nodes[name], change, notice)
	}
	return nil
}

func (s *State) checkNodeAndGPUs(name string, gpus []int) *schema.Error {
	n := s.nodes[name]
	if n == nil {
		return invalid("there is no node %q; sinfo -N lists them", name)
	}
	for _, index := range gpus {
		if index < 0 || index >= len(n.Hardware.GPUs) {
			return invalid("%s has %d GPUs, numbered from 0, so there is no GPU %d", name, len(n.Hardware.GPUs), index)
		}
	}
	return nil
}

func (s *State) changeNode(n Node, change *NodeChange, notice *schema.Notice) {
	switch {
	case len(change.GPUs) > 0 && change.Verb == schema.ResumeNode:
		s.changeGPUs(&n, change.GPUs, nil)
	case len(change.GPUs) > 0:
		s.changeGPUs(&n, change.GPUs, notice)
	case change.Verb == schema.ResumeNode:
		s.resumeNode(&n)
	case change.Verb == schema.RebootNode:
		n.requestReboot(change, notice)
	case change.Verb == schema.DrainNode:
		n.Drain = notice
	default: // A node is set down before it is deleted, too.
		n.Down = notice
		cause := nodeLoss(n.Name, notice.By+" took it down")
		if slices.Contains(change.Silent, n.Name) {
			s.failRunsOn(n.Name, cause) // The admin's word takes the place of the node's.
		} else {
			s.eachBooked(n.Name, func(j *job.Job) { s.stop(j, cause) })
		}
	}
	s.putNode(n)
	if change.Verb == schema.DeleteNode {
		delete(s.nodes, n.Name)
	}
}

// resumeNode changes a copy of a node.
func (s *State) resumeNode(n *Node) {
	n.Drain = nil
	n.Down = nil
	n.Reboot = nil
	n.Faults = 0
	n.PathFault = nil
	n.HadGPUs = n.Machine.CountGPUs()
	s.stopAvoiding(n.Name)
}
