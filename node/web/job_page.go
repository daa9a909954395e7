package web

import "skerry/node/report"

// jobPage is what assets/job.html shows. For an array, only jobDetails is set.
type jobPage struct {
	jobDetails
	Steps    []report.Step // These are the job's latest steps.
	Unlisted int           // This many earlier steps did not fit.
	Plots    []plot
}

func newJobPage(details jobDetails) jobPage {
	page := jobPage{jobDetails: details}
	if j := details.Job; j != nil {
		page.Unlisted = max(0, len(j.Steps)-maxRows)
		page.Steps = j.Steps[page.Unlisted:]
		page.Plots = plotsOf(j)
	}
	return page
}
