package rest

// This file turns a job's description into sbatch's options, and submits it.

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"skerry/cli/slurm/document"
	"skerry/cli/slurm/submit"
	"skerry/node/api"
)

// submitFields has the option of sbatch for each field. Whether that is honoured, has no effect or is refused is for
// sbatch's own table to say. A flag of the list "flags" counts as a field, such as "flags.SPREAD_JOB".
func submitFields() []field {
	return []field{
		{"name", text, "job-name"},
		{"account", text, "account"},
		{"qos", text, "qos"},
		{"wckey", text, "wckey"},
		{"comment", text, "comment"},
		{"clusters", text, "clusters"},
		{"mail_type", mailTypes, "mail-type"},
		{"mail_user", text, "mail-user"},

		{"current_working_directory", directory, "chdir"},
		{"standard_input", filePattern, "input"},
		{"standard_output", filePattern, "output"},
		{"standard_error", filePattern, "error"},
		{"open_mode", commaList, "open-mode"},

		{"array", text, "array"},
		{"dependency", text, "dependency"},
		{"flags.KILL_INVALID_DEPENDENCY", when(true, "yes"), "kill-on-invalid-dep"},
		{"flags.NO_KILL_INVALID_DEPENDENCY", when(true, "no"), "kill-on-invalid-dep"},
		{"begin_time", moment, "begin"},
		{"deadline", moment, "deadline"},
		{"time_limit", minutes, "time"},
		{"time_minimum", count, "time-min"},
		{"kill_warning_signal", text, "signal"},
		{"hold", isTrue, "hold"},
		{"nice", integer, "nice"},
		{"priority", amount, "priority"},
		{"requeue", isTrue, "requeue"},
		{"requeue", when(false, ""), "no-requeue"},

		{"nodes", text, "nodes"},
		{"tasks", count, "ntasks"},
		{"tasks_per_node", count, "ntasks-per-node"},
		{"tasks_per_socket", count, "ntasks-per-socket"},
		{"tasks_per_core", count, "ntasks-per-core"},
		{"ntasks_per_tres", count, "ntasks-per-gpu"},
		{"cpus_per_task", count, "cpus-per-task"},
		{"minimum_cpus_per_node", count, "mincpus"},
		{"sockets_per_node", count, "sockets-per-node"},
		{"threads_per_core", count, "threads-per-core"},
		{"overcommit", isTrue, "overcommit"},
		{"memory_per_node", amount, "mem"},
		{"memory_per_cpu", count, "mem-per-cpu"},
		{"memory_per_tres", perGPU, "mem-per-gpu"},
		{"cpus_per_tres", perGPU, "cpus-per-gpu"},
		{"tres_per_job", gpus, "gpus"},
		{"tres_per_node", text, "gres"},
		{"tres_per_socket", gpus, "gpus-per-socket"},
		{"tres_per_task", text, "tres-per-task"},
		{"tres_bind", text, "tres-bind"},
		{"licenses", text, "licenses"},

		{"partition", text, "partition"},
		{"reservation", text, "reservation"},
		{"constraints", text, "constraint"},
		{"required_nodes", hosts, "nodelist"},
		{"excluded_nodes", hosts, "exclude"},
		{"exclusive", exclusive, "exclusive"},
		{"shared", exclusive, "exclusive"},
		{"distribution", text, "distribution"},
		{"required_switches", text, "switches"},
		{"flags.SPREAD_JOB", isTrue, "spread-job"},
		{"flags.PREFER_MINIMUM_NODE_COUNT", isTrue, "use-min-nodes"},

		{"kill_on_node_fail", when(false, ""), "no-kill"},
		{"temporary_disk_per_node", count, "tmp"},
		{"prefer", text, "prefer"},
		{"batch_features", text, "batch"},
		{"burst_buffer", text, "bb"},
		{"container", text, "container"},
		{"container_id", text, "container-id"},
		{"reboot", isTrue, "reboot"},
		{"segment_size", count, "segment"},
	}
}

// refusedFields have no option, and without them a job would do something other than its owner meant.
func refusedFields() []string {
	return strings.Fields(`crontab end_time hetjob_group immediate job_id spank_environment x11
		flags.CRON_JOB flags.HETEROGENEOUS_JOB flags.TEST_NOW_ONLY`)
}

func submitJob(c *call) error {
	c.warnOfParameters()
	body, err := c.readBody()
	if err != nil {
		return err
	}
	description, err := takeDescription(body)
	if err != nil {
		return err
	}
	c.warnOfFields(body.notIn(nil))
	remote, err := c.readDescription(description)
	if err != nil {
		return err
	}
	submitted, err := remote.Submit(c.inv)
	if err != nil {
		return fmt.Errorf("Batch job submission failed: %w", err)
	}
	c.out.Meta.Cluster = submitted.Cluster
	answer := document.Object{"job_id": submitted.ID, "step_id": "batch", "job_submit_user_msg": submitted.Notice}
	result := document.Object{"error_code": 0, "error": "No error"}
	maps.Copy(result, answer)
	answer["result"] = result
	return c.out.Write(answer)
}

// takeDescription takes the job out of a body. It may be alone in the list "jobs", and its script may be beside it.
func takeDescription(body fields) (fields, error) {
	described := body["job"]
	if components, _ := body["jobs"].([]any); len(components) > 0 {
		if len(components) > 1 || described != nil && !isBlank(described) {
			return nil, errors.New("jobs: heterogeneous jobs are not supported; submit each by itself")
		}
		described = components[0]
	}
	description, err := asFields(described)
	if err != nil {
		return nil, fmt.Errorf("job: %w", err)
	}
	if script, found := body["script"]; found && !isBlank(script) {
		description["script"] = script
	}
	delete(body, "job")
	delete(body, "jobs")
	delete(body, "script")
	return description, nil
}

// readDescription uses the description up.
func (c *call) readDescription(description fields) (remote submit.Remote, err error) {
	if err := c.checkOwner(description); err != nil {
		return remote, err
	}
	if err := takeProgram(description, &remote); err != nil {
		return remote, err
	}
	leastCPUs, err := description.take("minimum_cpus", count)
	if err != nil {
		return remote, err
	}
	remote.LeastCPUs, _ = strconv.Atoi(leastCPUs) // It is empty or a number.
	for _, join := range []func(fields) error{joinNodes, joinWarning, joinSwitches, joinPlane, spreadFlags} {
		if err := join(description); err != nil {
			return remote, err
		}
	}
	table := submitFields()
	others := description.notIn(table)
	for _, name := range refusedFields() {
		if slices.Contains(others, name) {
			return remote, fmt.Errorf("%s: not supported; leave it out", name)
		}
	}
	c.warnOfFields(others)
	remote.Options, err = description.translate(table)
	return remote, err
}

// checkOwner lets a description name its own user, as some clients always do.
func (c *call) checkOwner(description fields) error {
	owner, err := description.take("user_id", text)
	if owner != "" && !c.isUser(owner) {
		return api.Errorf(api.Denied, "user_id: a job runs as the token's user, who is %s; leave it out", c.user.Name)
	}
	return err
}

// takeProgram takes the fields that say what runs, and with what.
func takeProgram(description fields, remote *submit.Remote) (err error) {
	remote.Script, _ = description["script"].(string)
	if remote.Script == "" {
		return errors.New("script: it is required, as a string that starts with #!")
	}
	if dir, _ := description["current_working_directory"].(string); dir == "" {
		return errors.New("current_working_directory: it is required")
	}
	remote.Environ, err = environment(description["environment"])
	if err != nil {
		return fmt.Errorf("environment: %w", err)
	}
	if argv, found := description["argv"]; found {
		remote.Argv, err = texts(argv)
		if err != nil {
			return fmt.Errorf("argv: %w", err)
		}
	}
	if limits, found := description["rlimits"]; found {
		remote.Ulimits, err = ulimits(limits)
		if err != nil {
			return fmt.Errorf("rlimits: %w", err)
		}
	}
	for _, name := range []string{"script", "environment", "argv", "rlimits"} {
		delete(description, name)
	}
	return nil
}

// environment reads a list of NAME=VALUE, or an object with a field for each variable.
func environment(value any) ([]string, error) {
	if value == nil || isBlank(value) {
		return nil, errors.New(`it is required, as in ["PATH=/usr/bin:/bin"]`)
	}
	if object, isObject := value.(map[string]any); isObject {
		var list []any
		for _, name := range slices.Sorted(maps.Keys(object)) {
			variable, err := anyText(object[name])
			if err != nil {
				return nil, fmt.Errorf("%.40q: %w", name, err)
			}
			list = append(list, name+"="+variable)
		}
		value = list
	}
	variables, err := texts(value)
	for i, variable := range variables {
		if strings.Index(variable, "=") <= 0 { // The error does not quote it, since it may be a key.
			return nil, fmt.Errorf("item %d is not NAME=VALUE", i+1)
		}
	}
	return variables, err
}

// ulimits reads soft limits by their names.
func ulimits(value any) (map[string]uint64, error) {
	given, err := asFields(value)
	limits := map[string]uint64{}
	for name, limit := range given {
		limits[name] = unix.RLIM_INFINITY
		if limit == infinite {
			continue
		}
		digits, err := amount(limit)
		if err != nil {
			return nil, fmt.Errorf("%.40q: %w", name, err)
		}
		limits[name], _ = strconv.ParseUint(digits, 10, 64) // It is a number.
	}
	return limits, err
}
