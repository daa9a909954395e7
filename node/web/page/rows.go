package page

// This file makes the rows of every table of jobs.

import (
	"fmt"
	"strings"

	"skerry/job"
	"skerry/node/report"
)

// Row has only what a report.Job has, so a table shows no field of a job that the JSON routes do not.
type Row struct {
	report.Job
	Href string
	// Word is its state, and Tone the colour of that.
	Word  string
	Tone  string
	Size  string
	Where Text
}

// Table is some jobs. Its ID tells it from the page's other tables.
type Table struct {
	ID   string
	Rows []Row
}

func (c *Cluster) newTable(id string, jobs []*job.Job) Table {
	table := Table{ID: id}
	for _, j := range jobs {
		table.Rows = append(table.Rows, c.newRow(report.NewJob(j, c.Now, nil)))
	}
	return table
}

func (c *Cluster) newRow(j report.Job) Row {
	row := Row{
		Job:   j,
		Href:  "jobs/" + j.Label,
		Word:  stateText(j.State),
		Tone:  toneOf(j.State),
		Size:  sizeText(j.Extent),
		Where: c.link(j.NodeList),
	}
	if strings.ContainsAny(j.Label, "[*") {
		row.Href = jobHref(job.Ref{ID: j.ArrayID})
	}
	if j.NodeList == "" && j.Nodes > 1 {
		row.Size = job.Counted(j.Nodes, "node") + ", " + row.Size
	}
	if len(c.lostNodes(&j)) > 0 {
		row.Word = "no contact"
		row.Tone = "bad"
	}
	return row
}

func sizeText(extent report.Extent) string {
	text := job.Counted(extent.CPUs, "CPU")
	switch gpus := extent.GPUText(); {
	case gpus == "":
	case extent.GPUs > 1:
		text += fmt.Sprintf(", %s GPUs", gpus)
	default:
		text += fmt.Sprintf(", %s GPU", gpus)
	}
	return text
}

// ExitText says how a job that failed ended, or nothing.
func (r Row) ExitText() string {
	switch {
	case r.Exit == nil || r.State != job.Failed:
		return ""
	case r.Exit.Signal != 0:
		return fmt.Sprint("signal ", r.Exit.Signal)
	case r.Exit.Code != 0:
		return fmt.Sprint("exit ", r.Exit.Code)
	}
	return ""
}
