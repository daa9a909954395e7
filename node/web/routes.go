package web

import (
	"encoding/json"
	"html/template"
	"io"
	"net/http"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/report"
)

// These bound the requests of each kind that are answered at once, so that visitors cannot use up the daemon's calls
// or its memory. Further requests wait, and only behind those of their own kind.
const (
	maxAboutCluster = 4
	maxAboutOneJob  = 4
	maxJobLists     = 2
)

// handlers holds what the routes have in common.
type handlers struct {
	source    *source
	templates *template.Template
}

// newRoutes returns the handler of all the paths that docs/web.md lists.
func newRoutes(source *source) http.Handler {
	h := &handlers{source: source, templates: parseTemplates()}
	aboutCluster := make(limiter, maxAboutCluster)
	aboutOneJob := make(limiter, maxAboutOneJob)
	jobLists := make(limiter, maxJobLists)
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", aboutCluster.limit(h.serveClusterPage))
	mux.Handle("GET /jobs/{id}", aboutOneJob.limit(h.serveJobPage))
	mux.Handle("GET /api/v1/jobs", jobLists.limit(h.serveJobs))
	mux.Handle("GET /api/v1/jobs/{id}", aboutOneJob.limit(h.serveJob))
	mux.Handle("GET /api/v1/jobs/{id}/why", aboutOneJob.limit(h.serveWhy))
	mux.Handle("GET /api/v1/nodes", aboutCluster.limit(h.serveNodes))
	mux.Handle("GET /api/v1/status", aboutCluster.limit(h.serveStatus))
	mux.Handle("GET /metrics", aboutCluster.limit(h.serveMetrics))
	// The health check is not limited, so that it answers while other requests wait for a leader.
	mux.HandleFunc("GET /healthz", h.serveHealth)
	mux.Handle("GET /style.css", serveAsset("assets/style.css"))
	mux.Handle("GET /live.js", serveAsset("assets/live.js"))
	return mux
}

// limiter is a semaphore, with a token for each request that is being answered.
type limiter chan struct{}

// limit makes a handler that waits for a token. If serve fails, the handler answers with the error.
func (l limiter) limit(serve func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case l <- struct{}{}:
			defer func() { <-l }()
		case <-r.Context().Done():
			return
		}
		w = pacedWriter{w}
		if err := serve(w, r); err != nil {
			http.Error(w, job.Printable(err.Error()), httpStatusOf(err))
		}
	}
}

func httpStatusOf(err error) int {
	switch {
	case api.Is(err, api.UnknownJob):
		return http.StatusNotFound
	case api.Is(err, api.Invalid):
		return http.StatusBadRequest
	default:
		return http.StatusServiceUnavailable
	}
}

func (h *handlers) serveClusterPage(w http.ResponseWriter, r *http.Request) error {
	overview, err := h.source.overview(r.Context())
	if err != nil {
		return err
	}
	return h.templates.ExecuteTemplate(w, "cluster.html", overview)
}

func (h *handlers) serveJobPage(w http.ResponseWriter, r *http.Request) error {
	details, err := h.source.job(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return h.templates.ExecuteTemplate(w, "job.html", newJobPage(details))
}

// serveJobs writes one JSON list, a page at a time.
func (h *handlers) serveJobs(w http.ResponseWriter, r *http.Request) error {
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

func (h *handlers) serveJob(w http.ResponseWriter, r *http.Request) error {
	details, err := h.source.job(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	if details.Array != nil {
		return writeJSON(w, details.Array)
	}
	return writeJSON(w, details.Job)
}

func (h *handlers) serveWhy(w http.ResponseWriter, r *http.Request) error {
	details, err := h.source.job(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return writeJSON(w, details.Why)
}

func (h *handlers) serveNodes(w http.ResponseWriter, r *http.Request) error {
	view, err := h.source.clusterView(r.Context())
	if err != nil {
		return err
	}
	return writeJSON(w, report.Nodes(&view))
}

func (h *handlers) serveStatus(w http.ResponseWriter, r *http.Request) error {
	overview, err := h.source.overview(r.Context())
	if err != nil {
		return err
	}
	return writeJSON(w, overview.Status)
}

func (h *handlers) serveMetrics(w http.ResponseWriter, r *http.Request) error {
	overview, err := h.source.overview(r.Context())
	if err != nil {
		return err
	}
	return writeMetrics(w, overview.Status)
}

// serveHealth answers "ok" if this node knows of a leader.
func (h *handlers) serveHealth(w http.ResponseWriter, r *http.Request) {
	known, whyNot := h.source.knowsLeader(r.Context())
	if !known {
		http.Error(w, "no leader: "+whyNot, http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n") // The visitor may be gone.
}

func serveAsset(path string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, assets, path) }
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
