package control

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
)

// maxGPUIndex is far above what any node has. It keeps a short range from becoming a long list.
const maxGPUIndex = 1023

func nodeKeys(update *api.NodeUpdate) option.Keys {
	return option.Keys{
		option.ParsedKey("NodeName Nodes", &update.Names, parse.Hosts),
		option.ParsedKey("State", &update.Verb, parseNodeVerb),
		option.ParsedKey("Reason", &update.Reason, parseReason),
		option.ParsedKey("GPU GPUs", &update.GPUs, parseGPUIndexes),
	}
}

// parseNodeVerb maps the states that Slurm lets an admin set onto the things that skerry can do to a node.
func parseNodeVerb(text string) (api.NodeVerb, error) {
	verb, found := option.FindKeyword(text,
		option.Word("drained", 3, api.DrainNode),
		option.Word("draining", 6, api.DrainNode),
		option.Word("fail", 3, api.DrainNode),
		option.Word("down", 3, api.DownNode),
		option.Word("resume", 3, api.ResumeNode),
		option.Word("undrain", 3, api.ResumeNode),
		option.Word("idle", 3, api.ResumeNode),
		option.Word("cancel_reboot", 3, api.CancelReboot),
	)
	if !found {
		return "", fmt.Errorf("%.40q is not supported; write DRAIN, DOWN or RESUME", text)
	}
	return verb, nil
}

// parseReason drops quotes that a script left in, as Slurm does.
func parseReason(text string) (string, error) { return strings.Trim(text, `"`), nil }

func parseGPUIndexes(text string) ([]int, error) {
	indexes, err := job.ParseIndexes(text)
	if err != nil {
		return nil, fmt.Errorf("%.40q is not a list of GPU numbers, such as 1 or 0,2-3", text)
	}
	if indexes.Last() > maxGPUIndex {
		return nil, fmt.Errorf("the GPU number %d is over the limit of %d; a node's GPUs count from 0",
			indexes.Last(), maxGPUIndex)
	}
	return slices.Collect(indexes.All()), nil
}

// updateNodes drains nodes or some of their GPUs, sets nodes down, or puts them back in service.
func (s *scontrol) updateNodes(args []string) error {
	var update api.NodeUpdate
	if err := nodeKeys(&update).Apply(args); err != nil {
		return err
	}
	switch {
	case update.Verb == "" || len(update.Names) == 0:
		return errors.New(`give the nodes and their state, as in: NodeName=n1 State=DRAIN Reason="bad disk"`)
	case update.Verb != api.ResumeNode && update.Verb != api.CancelReboot && strings.TrimSpace(update.Reason) == "":
		return errors.New(`You must specify a reason when DOWNING or DRAINING a node; add Reason="..."`)
	case update.Verb == api.DownNode && len(update.GPUs) > 0:
		return errors.New("a single GPU is taken out with State=DRAIN")
	}
	return s.sendNodeUpdate(update)
}

func (s *scontrol) sendNodeUpdate(update api.NodeUpdate) (err error) {
	update.Names, err = s.resolveNodeNames(update.Names)
	if err != nil {
		return err
	}
	_, err = api.UpdateNodes.Do(s.inv.Ctx, s.inv.Client, update)
	return query.ContactError(err)
}

// resolveNodeNames spells names as the nodes do, and takes the one name ALL for every node.
func (s *scontrol) resolveNodeNames(names []string) ([]string, error) {
	if !slices.Equal(names, []string{"ALL"}) {
		return query.RespellNodes(s.inv, names)
	}
	cluster, err := query.Cluster(s.inv)
	if err != nil {
		return nil, err
	}
	all, _ := query.Capacity(cluster.Nodes, func(*api.Node) bool { return true })
	return all, nil
}

// deleteNodes has the cluster forget the nodes of a host list.
func (s *scontrol) deleteNodes(list string) error {
	names, err := parse.Hosts(list)
	if err != nil {
		return err
	}
	names, err = query.RespellNodes(s.inv, names)
	if err != nil {
		return err
	}
	_, err = api.UpdateNodes.Do(s.inv.Ctx, s.inv.Client, api.NodeUpdate{Verb: api.DeleteNode, Names: names})
	return query.ContactError(err)
}
