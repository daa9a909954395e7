package control

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/node/api"
)

// reboot asks for reboots, and does not wait for them.
func (s *scontrol) reboot(args []string) error {
	update := api.NodeUpdate{Verb: api.RebootNode}
	var settings, lists []string
	for _, arg := range args {
		switch {
		case strings.EqualFold(arg, "ASAP"):
			update.ASAP = true
		case strings.Contains(arg, "="):
			settings = append(settings, arg)
		default:
			lists = append(lists, arg)
		}
	}
	keys := option.Keys{
		option.ParsedKey("NextState", &update.NextState, parseNextState),
		option.ParsedKey("Reason", &update.Reason, parseReason),
	}
	if err := keys.Apply(settings); err != nil {
		return err
	}
	// These are Slurm's words.
	if update.ASAP {
		update.Reason = cmp.Or(update.Reason, "Reboot ASAP")
	}
	update.Reason = cmp.Or(update.Reason, "reboot requested")
	return s.sendForHostList(update, lists)
}

func (s *scontrol) cancelReboot(args []string) error {
	return s.sendForHostList(api.NodeUpdate{Verb: api.CancelReboot}, args)
}

func parseNextState(text string) (api.NodeVerb, error) {
	verb, found := option.FindKeyword(text,
		option.Word("down", 2, api.DownNode),
		option.Word("resume", 3, api.ResumeNode),
	)
	if !found {
		return "", fmt.Errorf("%.40q is no state to come back in; write DOWN or RESUME", text)
	}
	return verb, nil
}

// sendForHostList takes only one list, so that a misspelt ASAP or an unquoted reason is not read as a node.
func (s *scontrol) sendForHostList(update api.NodeUpdate, lists []string) (err error) {
	if len(lists) > 1 {
		return fmt.Errorf("give the nodes as one host list, such as n[1-3],login, and not %.40q and %.40q",
			lists[0], lists[1])
	}
	update.Names, err = parse.Hosts(strings.Join(lists, ""))
	if len(lists) == 0 || err == nil && len(update.Names) == 0 {
		return errors.New("Missing node list. Specify ALL or a host list, such as n[1-3]")
	}
	if err != nil {
		return err
	}
	return s.sendNodeUpdate(update)
}
