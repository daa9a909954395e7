package control

import (
	"fmt"
	"strings"

	"skerry/cli/slurm/document"
	"skerry/cli/slurm/query"
	"skerry/node/api"
)

// This file has scontrol's subcommands for the cluster as a whole.

// ping says whether a leader answers, in the words that Slurm has for its controller.
func (s *scontrol) ping([]string) error {
	if s.json {
		return document.WritePing(s.inv, document.ForCommand(s.inv))
	}
	pinged, err := query.Ping(s.inv)
	if err != nil {
		fmt.Fprintf(s.inv.Stdout, "Slurmctld(primary) at %s is DOWN\n", pinged.Host)
		return query.ContactError(err)
	}
	return s.inv.Print("Slurmctld(primary) at " + pinged.Host + " is UP\n")
}

// reconfigure has the cluster read its config file again, and tells a person what changed.
func (s *scontrol) reconfigure([]string) error {
	changes, err := api.Reload.Do(s.inv.Ctx, s.inv.Client, api.None{})
	for _, change := range changes {
		if warning, isWarning := strings.CutPrefix(change, api.ReloadWarning); isWarning {
			s.inv.Warnf("%s", warning)
		} else {
			s.inv.Hintf("%s", change)
		}
	}
	return query.ContactError(err)
}
