package web

// This file has the routes for programs. They show everyone what they show a visitor.

import (
	"encoding/json"
	"io"
	"net/http"

	"skerry/job"
	"skerry/node/report"
)

// serveJobs writes one JSON list, a page at a time.
func (h *handlers) serveJobs(w http.ResponseWriter, r *http.Request, _ viewer) error {
	w.Header().Set("Content-Type", "application/json")
	separator := "["
	err := h.source.eachJobPage(r.Context(), func(jobs []report.Job) error {
		for _, j := range jobs {
			document, err := json.Marshal(j)
			if err != nil {
				return err
			}
			if _, err := w.Write(append([]byte(separator), job.PrintableJSON(document)...)); err != nil {
				return err
			}
			separator = ","
		}
		return nil
	})
	hasBegun := separator == ","
	switch {
	case err != nil && hasBegun:
		panic(http.ErrAbortHandler) // The status is sent, so only a broken connection can say that the list is cut.
	case err != nil:
		return err
	case hasBegun:
		_, err = io.WriteString(w, "]\n")
	default:
		_, err = io.WriteString(w, "[]\n")
	}
	return err
}

func (h *handlers) serveJob(w http.ResponseWriter, r *http.Request, _ viewer) error {
	details, err := h.source.publicJob(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	if details.Array != nil {
		return writeJSON(w, details.Array)
	}
	return writeJSON(w, details.Job)
}

func (h *handlers) serveWhy(w http.ResponseWriter, r *http.Request, _ viewer) error {
	details, err := h.source.publicJob(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return writeJSON(w, details.Why)
}

func (h *handlers) serveNodes(w http.ResponseWriter, r *http.Request, _ viewer) error {
	view, err := h.source.clusterView(r.Context())
	if err != nil {
		return err
	}
	return writeJSON(w, report.Nodes(&view))
}

func (h *handlers) serveStatus(w http.ResponseWriter, r *http.Request, _ viewer) error {
	status, err := h.source.status(r.Context())
	if err != nil {
		return err
	}
	return writeJSON(w, status)
}

func (h *handlers) serveMetrics(w http.ResponseWriter, r *http.Request, _ viewer) error {
	status, err := h.source.status(r.Context())
	if err != nil {
		return err
	}
	return writeMetrics(r.Context(), w, h.source.client, status)
}

// serveHealth answers "ok" if this node knows of a leader.
func (h *handlers) serveHealth(w http.ResponseWriter, r *http.Request) {
	known, whyNot := h.source.knowsLeader(r.Context())
	if h.options.Private {
		whyNot = "`skerry status` says why"
	}
	if !known {
		http.Error(w, "no leader: "+whyNot, http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n") // The visitor may be gone.
}

// writeJSON answers with one line of JSON. It escapes what a terminal would act on, since curl may print the line.
func writeJSON(w http.ResponseWriter, body any) error {
	document, err := json.Marshal(body)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_, err = w.Write(append(job.PrintableJSON(document), '\n'))
	return err
}
