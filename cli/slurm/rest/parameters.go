package rest

// This file reads the parameters of a query, and has the routes whose parameters are options of sacct and sshare.

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"skerry/cli/slurm/accounting"
	"skerry/cli/slurm/option"
)

// parameter joins the values of a parameter with commas, since clients write a list in both ways.
func (c *call) parameter(name string) string { return strings.Join(c.request.URL.Query()[name], ",") }

// warnOfParameters warns of every parameter but the known ones.
func (c *call) warnOfParameters(known ...string) {
	for _, name := range slices.Sorted(maps.Keys(c.request.URL.Query())) {
		if !slices.Contains(known, name) {
			c.warnf(name, "the parameter %.40q has no effect", name)
		}
	}
}

// optionsOfQuery refuses a parameter that the table lacks, since a list without its filter would be a wrong one.
func (c *call) optionsOfQuery(table []field) ([]option.Given, error) {
	parameters := fields{}
	for name, values := range c.request.URL.Query() {
		parameters[name] = strings.Join(values, ",")
	}
	options, err := parameters.translate(table)
	if err != nil {
		return nil, err
	}
	for _, name := range parameters.notIn(table) {
		if parameters[name] != "false" {
			return nil, fmt.Errorf("the parameter %.40q is not supported; there are %s", name, namesOf(table))
		}
	}
	return options, nil
}

// historyParameters has the option of sacct for each parameter.
func historyParameters() []field {
	return []field{
		{"account", text, "accounts"},
		{"cluster", text, "clusters"},
		{"constraints", text, "constraints"},
		{"groups", text, "group"},
		{"job_name", text, "name"},
		{"node", hosts, "nodelist"},
		{"partition", text, "partition"},
		{"qos", text, "qos"},
		{"reason", text, "reason"},
		{"state", text, "state"},
		{"step", text, "jobs"},
		{"users", text, "user"},
		{"wckey", text, "wckeys"},
		{"start_time", moment, "starttime"},
		{"end_time", moment, "endtime"},
		{"show_duplicates", isTrue, "duplicates"},
		{"skip_steps", isTrue, "allocations"},
		// These ask for what is done anyway.
		{"disable_truncate_usage_time", nothing, ""},
		{"whole_hetjob", nothing, ""},
		{"disable_whole_hetjob", nothing, ""},
	}
}

func listHistory(c *call) error {
	options, err := c.optionsOfQuery(historyParameters())
	if err != nil {
		return err
	}
	if c.parameter("users") == "" {
		options = append(options, option.Given{Name: "allusers"})
	}
	return accounting.WriteHistory(c.inv, c.out, options)
}

func showHistory(c *call) error {
	c.warnOfParameters()
	ref, err := c.jobOfPath()
	if err != nil {
		return err
	}
	return accounting.WriteHistory(c.inv, c.out, []option.Given{{Name: "jobs", Value: ref.String()}})
}

func listShares(c *call) error {
	options, err := c.optionsOfQuery([]field{{"accounts", text, "accounts"}, {"users", text, "users"}})
	if err != nil {
		return err
	}
	if c.parameter("users") == "" {
		options = append(options, option.Given{Name: "all"})
	}
	return accounting.WriteShares(c.inv, c.out, options)
}
