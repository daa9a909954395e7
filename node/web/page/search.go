package page

// This file is the page of all jobs, and reads its form.

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/api"
)

// jobsPerPage is how many jobs the page lists at a time.
const jobsPerPage = 50

// Choice is one entry of a menu.
type Choice struct {
	Value string
	Label string
}

// Menu is a field of a form.
type Menu struct {
	Name    string
	Label   string
	Chosen  string
	Choices []Choice
}

// stateGroup is an entry of the menu of states.
type stateGroup struct {
	Choice
	states []job.State
}

// EndedStates lists the final states.
func EndedStates() []job.State { return append(badEnds(), job.Completed, job.Cancelled, job.Preempted) }

func badEnds() []job.State {
	return []job.State{job.Failed, job.Timeout, job.OutOfMemory, job.NodeFail, job.Deadline}
}

func stateGroups() []stateGroup {
	groups := []stateGroup{
		{Choice{"", "any"}, nil},
		{Choice{"queued", "running or waiting"}, []job.State{job.Pending, job.Running, job.Suspended, job.Completing}},
		{Choice{"ended", "ended"}, EndedStates()},
		{Choice{"unsuccessful", "failed in any way"}, badEnds()},
	}
	for _, state := range slices.Concat([]job.State{job.Running, job.Pending, job.Suspended}, EndedStates()) {
		choice := Choice{Value: strings.ToLower(string(state)), Label: stateText(state)}
		groups = append(groups, stateGroup{choice, []job.State{state}})
	}
	return groups
}

// ParseSearch reads the query of the page's address.
func ParseSearch(query url.Values) (api.JobSearch, error) {
	search := api.JobSearch{
		Text:    strings.TrimSpace(query.Get("q")),
		Account: strings.ToLower(strings.TrimSpace(query.Get("account"))),
		User:    query.Get("user"),
		Node:    query.Get("node"),
		Limit:   jobsPerPage,
	}
	state := strings.ToLower(query.Get("state"))
	groups := stateGroups()
	i := slices.IndexFunc(groups, func(group stateGroup) bool { return group.Value == state })
	if i < 0 {
		return search, api.Errorf(api.Invalid, "%.40q is not a state; write one like running, pending or failed", state)
	}
	search.States = groups[i].states

	skip, errSkip := strconv.ParseUint(cmp.Or(query.Get("skip"), "0"), 10, 31)
	before, errBefore := strconv.ParseUint(cmp.Or(query.Get("before"), "0"), 10, 63)
	if errSkip != nil || errBefore != nil {
		return search, api.Errorf(api.Invalid, "there is no such page; begin again at the first")
	}
	search.From = api.SearchPlace{Live: int(skip), BeforeRow: before}

	var err error
	search.Period, err = parseDays(query)
	return search, err
}

// parseDays reads the first and the last day, which are the browser's if its script has said where that is.
func parseDays(query url.Values) (period api.Period, err error) {
	zone := time.Local
	if minutesEast, err := strconv.ParseInt(query.Get("zone"), 10, 11); err == nil {
		zone = time.FixedZone("", int(minutesEast)*60)
	}
	parse := func(name string, daysLater int) time.Time {
		text := query.Get(name)
		if text == "" {
			return time.Time{}
		}
		const lastYear = 2200
		day, parseErr := time.ParseInLocation(time.DateOnly, text, zone)
		if parseErr != nil || day.Unix() < 0 || day.Year() > lastYear {
			err = api.Errorf(api.Invalid, "%.40q is not a day of these times; write one like 2027-01-31", text)
		}
		return day.AddDate(0, 0, daysLater)
	}
	period = api.Period{Since: parse("since", 0), Until: parse("until", 1)}
	return period, err
}

// Jobs is the page of the queue and history.
type Jobs struct {
	Query    url.Values
	State    Menu
	Accounts []string
	// User is empty for a visitor, who cannot filter by account.
	User       string
	IsFiltered bool

	Table   Table
	Running int
	Waiting int
	// These are empty where there is no such page.
	First string
	Next  string
}

func (*Jobs) heading() heading { return heading{Title: "Jobs", Section: "jobs", template: "jobs.html"} }

// NewJobs takes a query that [ParseSearch] has accepted, and what was found for it.
func NewJobs(c *Cluster, query url.Values, found api.FoundJobs, user string) *Jobs {
	page := &Jobs{
		Query:    query,
		State:    Menu{Name: "state", Label: "State", Chosen: strings.ToLower(query.Get("state"))},
		Accounts: c.Accounts,
		User:     user,
		Table:    c.newTable("found", found.Jobs),
		Running:  found.Running,
		Waiting:  found.Waiting,
	}
	for _, group := range stateGroups() {
		page.State.Choices = append(page.State.Choices, group.Choice)
	}
	filters := maps.Clone(query)
	maps.DeleteFunc(filters, func(name string, values []string) bool {
		return name == "skip" || name == "before" || values[0] == ""
	})
	page.IsFiltered = len(filters) > 1 || len(filters) == 1 && !filters.Has("zone")
	if query.Has("skip") || query.Has("before") {
		page.First = "jobs?" + filters.Encode()
	}
	if found.Next != nil {
		if found.Next.BeforeRow != 0 {
			filters.Set("before", fmt.Sprint(found.Next.BeforeRow))
		} else {
			filters.Set("skip", fmt.Sprint(found.Next.Live))
		}
		page.Next = "jobs?" + filters.Encode()
	}
	return page
}
