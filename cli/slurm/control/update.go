package control

import (
	"errors"
	"strings"

	"skerry/cli/slurm/option"
)

// This file has scontrol's update, create and delete, as far as they find out what they are to act on.

var errPartitionsInFile = errors.New("partitions are set in the config file; edit it, and run scontrol reconfigure")

// entity is a kind of thing that KEY=VALUE arguments may be about.
type entity int

const (
	unknownEntity entity = iota
	jobEntity
	stepEntity
	nodeEntity
	reservationEntity
	partitionEntity
)

// entityOf says what some arguments are about. One key can belong to several entities, as ReservationName is also a
// key of a job. So the keys that decide are tried in groups, from the most telling to the least.
func entityOf(args []string) entity {
	groups := [][]option.Keyword[entity]{
		{option.Word("jobid", 3, jobEntity)},
		{option.Word("nodename", 5, nodeEntity), option.Word("stepid", 4, stepEntity)},
		{option.Word("reservationname", 3, reservationEntity)},
		{
			option.Word("jobname", 4, jobEntity),
			option.Word("name", 4, jobEntity),
			option.Word("nodes", 4, nodeEntity),
			option.Word("partitionname", 4, partitionEntity),
		},
	}
	for _, keywords := range groups {
		for _, arg := range args {
			key, _, _ := strings.Cut(arg, "=")
			if kind, found := option.FindKeyword(key, keywords...); found {
				return kind
			}
		}
	}
	return unknownEntity
}

// dropLeadingWord drops the word that may come before the keys, as in "create reservation Users=ada".
func dropLeadingWord(args []string) []string {
	if strings.Contains(args[0], "=") {
		return args
	}
	return args[1:]
}

// joinLoneKeys reads "comment x" as "comment=x", as Slurm does for a job.
func joinLoneKeys(args []string) (joined []string) {
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		if !strings.Contains(arg, "=") && len(args) > 0 && !strings.Contains(args[0], "=") {
			arg += "=" + args[0]
			args = args[1:]
		}
		joined = append(joined, arg)
	}
	return joined
}

func (s *scontrol) update(args []string) error {
	// Slurm also takes "update job 42 ..." for "update job=42 ...".
	if len(args) > 1 && !strings.Contains(args[0], "=") && !strings.Contains(args[1], "=") {
		args = append([]string{args[0] + "=" + args[1]}, args[2:]...)
	}
	switch entityOf(args) {
	case jobEntity:
		return s.updateJobs(joinLoneKeys(args))
	case nodeEntity:
		return s.updateNodes(args)
	case reservationEntity:
		return s.updateReservation(dropLeadingWord(args))
	case partitionEntity:
		return errPartitionsInFile
	}
	return errors.New("say what to update with JobId=, NodeName= or ReservationName=")
}

func (s *scontrol) create(args []string) error {
	switch entityOf(args) {
	case reservationEntity:
		return s.createReservation(dropLeadingWord(args))
	case partitionEntity:
		return errPartitionsInFile
	case nodeEntity:
		return errors.New("a node joins by itself; run skerry serve on it")
	}
	return errors.New("only a reservation can be created, as in: " +
		"scontrol create reservation StartTime=now Duration=60 Nodes=n1 Users=ada")
}

// delete takes both "delete KEY=NAME" and "delete KEY NAME".
func (s *scontrol) delete(args []string) error {
	key, name, _ := strings.Cut(strings.Join(args, "="), "=")
	kind := entityOf([]string{key})
	switch {
	case kind == partitionEntity:
		return errPartitionsInFile
	case kind == reservationEntity && name != "":
		return s.deleteReservation(name)
	case kind == nodeEntity && name != "":
		return s.deleteNodes(name)
	}
	return errors.New("say what to delete with ReservationName= or NodeName=")
}
