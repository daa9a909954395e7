package web

// This file reads what each page shows, but for those of jobs and arrays, which are in job_pages.go.

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"skerry/node/api"
	"skerry/node/report"
	"skerry/node/usage"
	"skerry/node/web/page"
)

// These are how many jobs the tables of the front page's ends and of a node have.
const (
	recentEnds = 6
	jobsOfNode = 20
)

func (h *handlers) frontPage(v visit) (page.Page, error) {
	queue, err := h.source.queue(v.ctx)
	if err != nil {
		return nil, err
	}
	ends, err := h.source.search(v.ctx, api.JobSearch{States: page.EndedStates(), Limit: recentEnds})
	front := page.NewFront(v.cluster, queue, ends.Jobs)
	if err != nil { // The rest matters all the more while history is in trouble.
		front.EndsProblem = err.Error()
	}
	return front, nil
}

func (h *handlers) jobsPage(v visit) (page.Page, error) {
	query := v.URL.Query()
	search, err := page.ParseSearch(query)
	if err != nil {
		return nil, err
	}
	if search.Account != "" && !v.viewer.isSignedIn() {
		return nil, accountsNeedSignIn()
	}
	found, err := h.source.search(v.ctx, search)
	return page.NewJobs(v.cluster, query, found, v.viewer.user.Name), err
}

func accountsNeedSignIn() error {
	return api.Errorf(api.Denied, "only users who are signed in see which account a job or a user is in; "+
		"`skerry web` prints a link that signs you in")
}

func (h *handlers) nodePage(v visit) (page.Page, error) {
	name := v.PathValue("name")
	if !v.cluster.Has(name) {
		nodes, found := page.NewNodes(v.cluster, name)
		if !found {
			return nil, api.Errorf(api.UnknownJob, "the cluster has no node %.60q", name)
		}
		return nodes, nil
	}
	days, period, err := page.ParseNodePeriod(v.URL.Query().Get("days"), v.cluster.Now)
	if err != nil {
		return nil, err
	}
	reading := page.NodeReading{Name: name, Days: days, Period: period}
	reading.Use, err = ask(v.ctx, h.source, api.NodeUse, api.NodePeriod{Node: name, Period: period})
	if err != nil {
		return nil, err
	}
	reading.Jobs, err = h.source.search(v.ctx, api.JobSearch{Node: name, Period: period, Limit: jobsOfNode})
	if err != nil {
		return nil, err
	}
	reading.Events, err = h.source.eventsOf(v.ctx, name)
	return page.NewNode(v.cluster, reading), err
}

func (h *handlers) usagePage(v visit) (page.Page, error) {
	query, err := page.ParseUsage(v.URL.Query(), v.cluster.Now.Local())
	if err != nil {
		return nil, err
	}
	lines, err := ask(v.ctx, h.source, api.Usage, query.Period)
	if err != nil {
		return nil, err
	}
	budgets, err := ask(v.ctx, h.source, api.Budgets, api.None{})
	return page.NewUsage(query, lines, report.Budgets(budgets, nil)), err
}

// serveUsageCSV has the columns of `skerry usage --csv`.
func (h *handlers) serveUsageCSV(w http.ResponseWriter, r *http.Request, v viewer) error {
	query, err := page.ParseUsage(r.URL.Query(), time.Now())
	if err != nil {
		return err
	}
	by, err := parseDimensions(r.URL.Query().Get("by"))
	if err != nil {
		return err
	}
	if slices.Contains(by, usage.User) && slices.Contains(by, usage.Account) && !v.isSignedIn() {
		return accountsNeedSignIn()
	}
	lines, err := ask(r.Context(), h.source, api.Usage, query.Period)
	if err != nil {
		return err
	}
	var table bytes.Buffer
	if err := usage.WriteCSV(&table, by, page.SumUsage(lines, by...)); err != nil {
		return err
	}
	offerFile(w, "usage.csv", "text/csv; charset=utf-8")
	_, _ = w.Write(table.Bytes()) // The visitor may be gone.
	return nil
}

func parseDimensions(list string) (by []usage.Dimension, err error) {
	for word := range strings.SplitSeq(cmp.Or(list, string(usage.User)), ",") {
		dimension := usage.Dimension(word)
		if !slices.Contains([]usage.Dimension{usage.User, usage.Account, usage.Month}, dimension) {
			return nil, api.Errorf(api.Invalid, "by takes a list of user, account and month, not %.40q", word)
		}
		if !slices.Contains(by, dimension) {
			by = append(by, dimension)
		}
	}
	return by, nil
}

// offerFile has a browser save the answer, and never show it. The name must need no quoting.
func offerFile(w http.ResponseWriter, name, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
}
