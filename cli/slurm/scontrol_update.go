package slurm

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"skerry/job"
	"skerry/node/api"
)

// subject says what a list of keys is about.
func subject(args []string) string {
	for _, wanted := range [][]keyword[string]{
		{{"jobid", 3, "job"}}, {{"nodename", 5, "node"}, {"stepid", 4, "step"}}, {{"reservationname", 3, "reservation"}},
		{{"jobname", 4, "job"}, {"name", 4, "job"}, {"node", 4, "node"}, {"nodes", 5, "node"}, {"partitionname", 4, "partition"}},
	} {
		for _, arg := range args {
			name, _, _ := strings.Cut(arg, "=")
			if kind, found := findKeyword(name, wanted); found {
				return kind
			}
		}
	}
	return ""
}

// keysOnly drops the word that may come before the keys, as in "create reservation Users=ada".
func keysOnly(args []string) []string {
	if strings.Contains(args[0], "=") {
		return args
	}
	return args[1:]
}

var errPartitionsInFile = errors.New("partitions are set in the config file; edit it, and run scontrol reconfigure")

func (s *control) update(args []string) error {
	// Slurm also takes "update job 42 ...".
	if len(args) > 1 && !strings.Contains(args[0]+args[1], "=") {
		args = append([]string{args[0] + "=" + args[1]}, args[2:]...)
	}
	switch subject(args) {
	case "job":
		return s.updateJobs(args)
	case "node":
		return s.updateNodes(args)
	case "reservation":
		return s.updateReservation(keysOnly(args))
	case "partition":
		return errPartitionsInFile
	}
	return errors.New("say what to update with JobId=, NodeName= or ReservationName=")
}

func (s *control) create(args []string) error {
	switch subject(args) {
	case "reservation":
		return s.createReservation(keysOnly(args))
	case "partition":
		return errPartitionsInFile
	case "node":
		return errors.New("a node joins by itself; run skerry serve on it")
	}
	return errors.New("only a reservation can be created, as in: scontrol create reservation StartTime=now Duration=60 Nodes=n1 Users=ada")
}

func (s *control) delete(args []string) (err error) {
	_, name, _ := strings.Cut(strings.Join(args, "="), "=")
	switch kind := subject(args[:min(1, len(args))]); {
	case kind == "partition":
		return errPartitionsInFile
	case kind == "reservation" && name != "":
		_, err = api.Reserve.Do(s.ctx, s.client, api.ReservationChange{Reservation: job.Reservation{Name: name}, Delete: true})
	case kind == "node" && name != "":
		order := api.NodeUpdate{Verb: api.DeleteNode}
		order.Names, err = parseHosts(name)
		if err == nil {
			order.Names, err = s.spellNodes(order.Names)
		}
		if err == nil {
			_, err = api.UpdateNodes.Do(s.ctx, s.client, order)
		}
	default:
		err = errors.New("say what to delete with ReservationName= or NodeName=")
	}
	return contactError(err)
}

func (s *control) updateNodes(args []string) error {
	var order api.NodeUpdate
	err := applyKeys(&order, []key[api.NodeUpdate]{
		valueKey("NodeName Nodes", parseHosts, func(u *api.NodeUpdate) *[]string { return &u.Names }),
		valueKey("State", parseNodeVerb, func(u *api.NodeUpdate) *api.NodeVerb { return &u.Verb }),
		{"Reason", func(u *api.NodeUpdate, text string) error {
			u.Reason = strings.Trim(text, `"`)
			return nil
		}},
		{"GPU GPUs", func(u *api.NodeUpdate, text string) error {
			ids, err := job.ParseIndexes(text)
			u.GPUs = slices.Collect(ids.All())
			if err != nil {
				return fmt.Errorf("%.40q is not a list of GPU numbers, such as 1 or 0,2-3", text)
			}
			return nil
		}},
	}, args)
	switch {
	case err != nil:
		return err
	case order.Verb == "" || len(order.Names) == 0:
		return errors.New("give the nodes and their state, as in: NodeName=n1 State=DRAIN Reason=\"bad disk\"")
	case order.Verb != api.ResumeNode && strings.TrimSpace(order.Reason) == "":
		return errors.New("You must specify a reason when DOWNING or DRAINING a node; add Reason=\"...\"")
	case order.Verb == api.DownNode && len(order.GPUs) > 0:
		return errors.New("a single GPU is taken out with State=DRAIN")
	case len(order.Names) == 1 && order.Names[0] == "ALL":
		cluster, err := s.loadCluster()
		if err != nil {
			return err
		}
		order.Names, _ = capacity(cluster.Nodes, func(*api.Node) bool { return true })
	default:
		order.Names, err = s.spellNodes(order.Names)
		if err != nil {
			return err
		}
	}
	_, err = api.UpdateNodes.Do(s.ctx, s.client, order)
	return contactError(err)
}

func parseNodeVerb(text string) (api.NodeVerb, error) {
	verb, found := findKeyword(text, []keyword[api.NodeVerb]{
		{"drained", 3, api.DrainNode}, {"draining", 6, api.DrainNode}, {"fail", 3, api.DrainNode}, {"down", 3, api.DownNode},
		{"resume", 3, api.ResumeNode}, {"undrain", 3, api.ResumeNode}, {"idle", 3, api.ResumeNode},
	})
	if !found {
		return "", fmt.Errorf("%.40q is not supported; write DRAIN, DOWN or RESUME", text)
	}
	return verb, nil
}
