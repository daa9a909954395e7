package web

// This file reads what the pages of a job and of an array show.

import (
	"skerry/job"
	"skerry/node/api"
	"skerry/node/report"
	"skerry/node/web/page"
)

// jobPage is that of an array if the id names several elements.
func (h *handlers) jobPage(v visit) (page.Page, error) {
	ref, err := parseJob(v.PathValue("id"))
	if err != nil {
		return nil, err
	}
	if ref.Indexes.Len() != 1 {
		// This is not shared, since an owner must see at once what they have done.
		elements, err := api.Elements.Do(v.ctx, v.viewer.client, ref)
		if err != nil {
			return nil, err
		}
		if len(elements.Cells) > 0 {
			return h.arrayPage(v, ref, elements)
		}
	}
	details, err := h.details(v, ref)
	if err != nil {
		return nil, err
	}
	if details.Job == nil {
		return nil, api.Errorf(api.Unreachable, "job %s has changed just now", ref)
	}
	j := details.First
	content := page.NewJob(v.cluster, *details.Job, details.Why)
	content.Why.FullHref = fullHref(details, ref)
	content.Account = v.viewer.accountOf(j)
	if v.viewer.owns(j) {
		content.Own = ownPart(v, ref, j, map[job.State]int{j.State: 1})
		content.Own.Outputs = readOutputs(v, ref, details.Job)
	}
	return content, nil
}

// arrayPage explains only an array whose map has a cell for each element, since that reads them all.
func (h *handlers) arrayPage(v visit, ref job.Ref, elements api.ElementMap) (page.Page, error) {
	elements.Example = report.Public([]*job.Job{elements.Example})[0]
	content := page.NewArray(v.cluster, ref, elements)
	content.Account = v.viewer.accountOf(elements.Example)
	if content.PerCell == 1 {
		details, err := h.details(v, ref)
		if err != nil {
			return nil, err
		}
		content.Explain(v.cluster, details.Array, details.Why)
		content.Why.FullHref = fullHref(details, ref)
	}
	if v.viewer.owns(elements.Example) {
		content.Own = ownPart(v, ref, elements.Example, page.CountStates(elements))
	}
	return content, nil
}

// details has the scheduler explain a job in a long queue only if the visitor has asked for that.
func (h *handlers) details(v visit, ref job.Ref) (jobDetails, error) {
	if v.URL.Query().Get("why") == "full" {
		return h.source.job(v.ctx, v.viewer, api.Why, ref)
	}
	return h.source.job(v.ctx, v.viewer, api.QuickWhy, ref)
}

// fullHref is empty unless there is more to explain.
func fullHref(details jobDetails, ref job.Ref) string {
	if !details.IsAbridged {
		return ""
	}
	return page.Path(ref) + "?why=full"
}

// accountOf is empty for a visitor.
func (v viewer) accountOf(j *job.Job) string {
	if !v.isSignedIn() {
		return ""
	}
	return j.Request.Account
}

// ownPart takes a waiting job of an array for j, if there is one.
func ownPart(v visit, ref job.Ref, j *job.Job, states map[job.State]int) *page.Own {
	standing := page.Standing{Ref: ref, IsBatch: j.Request.Batch, IsHeld: j.Hold != "", States: states}
	own := &page.Own{Actions: page.ActionsFor(standing)}
	if j.Request.Batch {
		own.Script = readScript(v, ref)
	}
	return own
}
