package rest

// This file rewrites a description so that each option has one field, where Slurm has several or a list.

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"skerry/cli/slurm/parse"
)

// joinNodes puts "minimum_nodes" and "maximum_nodes" into "nodes", as a range.
func joinNodes(description fields) error {
	least, errLeast := description.take("minimum_nodes", count)
	most, errMost := description.take("maximum_nodes", count)
	given, errGiven := description.take("nodes", text)
	if err := cmp.Or(errLeast, errMost, errGiven); err != nil {
		return err
	}
	givenLeast, givenMost, _ := strings.Cut(given, "-")
	least = cmp.Or(least, givenLeast)
	most = cmp.Or(most, givenMost)
	switch {
	case most != "":
		description["nodes"] = cmp.Or(least, "1") + "-" + most
	case least != "":
		description["nodes"] = least
	}
	return nil
}

// joinWarning writes "kill_warning_signal" as the value of --signal.
func joinWarning(description fields) error {
	signal, errSignal := description.take("kill_warning_signal", text)
	if signal == "" {
		return errSignal // The other two then have no effect, and get their warnings.
	}
	seconds, errSeconds := description.take("kill_warning_delay", amount)
	flags, errFlags := description.take("kill_warning_flags", commaList)
	if err := cmp.Or(errSeconds, errFlags); err != nil {
		return err
	}
	switch flags {
	case "":
	case "BATCH_JOB":
		signal = "B:" + signal
	default:
		return errors.New("kill_warning_flags: only BATCH_JOB is supported")
	}
	if seconds != "" {
		signal += "@" + seconds
	}
	description["kill_warning_signal"] = signal
	return nil
}

// joinSwitches writes "required_switches" as the value of --switches.
func joinSwitches(description fields) error {
	switches, err := description.take("required_switches", count)
	if switches == "" {
		return err
	}
	seconds, err := description.take("wait_for_switch", count)
	if seconds != "" {
		switches += "@0:" + seconds
	}
	description["required_switches"] = switches
	return err
}

// joinPlane gives a plane distribution its size.
func joinPlane(description fields) error {
	size, err := description.take("distribution_plane_size", count)
	if size != "" {
		description["distribution"] = "plane=" + size
	}
	return err
}

// spreadFlags makes a field of each of "flags".
func spreadFlags(description fields) error {
	list, err := description.take("flags", commaList)
	flags := parse.SplitList(strings.ToUpper(list))
	if len(flags) > maxFields {
		return fmt.Errorf("flags: there are over %d, which is the limit; send fewer", maxFields)
	}
	for _, flag := range flags {
		description["flags."+flag] = true
	}
	return err
}
