package parse

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"skerry/cli/slurm/format"
	"skerry/job"
	"skerry/node/api"
)

// SplitList cuts a list at its commas. Like Slurm, it drops empty items, and quotes that a script left in.
func SplitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		item = strings.Trim(item, `"' `)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// List is SplitList as a Parser.
func List(text string) ([]string, error) { return SplitList(text), nil }

// AccountFilter reads a list of accounts to look for. A job has a declared account's name in lower case, and a free
// label as it was given, so the result has both spellings.
func AccountFilter(text string) ([]string, error) {
	return Distinct(append(SplitList(text), SplitList(strings.ToLower(text))...)), nil
}

// Distinct returns a list without its repeats, in the same order.
func Distinct[S ~string](names []S) []S {
	seen := map[S]bool{}
	return slices.DeleteFunc(slices.Clone(names), func(name S) bool {
		isRepeat := seen[name]
		seen[name] = true
		return isRepeat
	})
}

// UsersInto returns a setter that adds a list of users to a filter. A number may be a user's id or their name, so it
// is added as both.
func UsersInto(filter *api.JobFilter) func(text string) error {
	return func(text string) error {
		for _, user := range SplitList(text) {
			if uid, err := strconv.ParseUint(user, 10, 32); err == nil {
				filter.UIDs = append(filter.UIDs, uint32(uid))
			}
			filter.Users = append(filter.Users, user)
		}
		return nil
	}
}

// JobStates reads a list of states by their names or codes, in any case, or "all".
func JobStates(text string) ([]job.State, error) {
	var states []job.State
	for _, word := range SplitList(strings.ToUpper(text)) {
		named := slices.DeleteFunc(format.JobStates(), func(state job.State) bool {
			return word != "ALL" && word != string(state) && word != format.StateCode(state)
		})
		if len(named) == 0 {
			const advice = "write all, or states such as PENDING, RUNNING, PD and R"
			return nil, fmt.Errorf("Invalid job state specified: %.40q; %s", word, advice)
		}
		states = append(states, named...)
	}
	return Distinct(states), nil
}

// MailTypeNames lists what --mail-type takes, for help and errors.
const MailTypeNames = "BEGIN, END, FAIL, REQUEUE, INVALID_DEPEND, " +
	"TIME_LIMIT, TIME_LIMIT_50, TIME_LIMIT_80, TIME_LIMIT_90, ARRAY_TASKS, ALL or NONE"

// MailTypes reads the value of --mail-type, and spells ALL out.
func MailTypes(text string) ([]string, error) {
	var types []string
	for _, name := range SplitList(strings.ToUpper(text)) {
		switch name {
		case "NONE":
		case "STAGE_OUT": // There are no burst buffers, so this never happens.
		case "ALL":
			types = append(types, "BEGIN", "END", "FAIL", "REQUEUE")
		case "BEGIN", "END", "FAIL", "REQUEUE", "INVALID_DEPEND", "ARRAY_TASKS",
			"TIME_LIMIT", "TIME_LIMIT_50", "TIME_LIMIT_80", "TIME_LIMIT_90":
			types = append(types, name)
		default:
			return nil, fmt.Errorf("%.40q is not an event; write %s", name, MailTypeNames)
		}
	}
	return Distinct(types), nil
}
