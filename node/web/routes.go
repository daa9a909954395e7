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

// maxAnswering is how many requests may call the daemon at once, so that visitors cannot use up its calls or its
// memory. Further requests wait.
const maxAnswering = 4

// handlers holds what the routes have in common.
type handlers struct {
	source    *source
	templates *template.Template
	answering chan struct{} // This semaphore has a token for each request that is being answered.
}

// newRoutes returns the handler of all the paths that docs/web.md lists.
func newRoutes(source *source) http.Handler {
	h := &handlers{
		source:    source,
		templates: parseTemplates(),
		answering: make(chan struct{}, maxAnswering),
	}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", h.limited(h.serveClusterPage))
	mux.Handle("GET /jobs/{id}", h.limited(h.serveJobPage))
	mux.Handle("GET /api/v1/jobs", h.limited(h.serveJobs))
	mux.Handle("GET /api/v1/jobs/{id}", h.limited(h.serveJob))
	mux.Handle("GET /api/v1/jobs/{id}/why", h.limited(h.serveWhy))
	mux.Handle("GET /api/v1/nodes", h.limited(h.serveNodes))
	mux.Handle("GET /api/v1/status", h.limited(h.serveStatus))
	mux.Handle("GET /metrics", h.limited(h.serveMetrics))
	// The health check is not limited, so that it answers while other requests wait for a leader.
	mux.HandleFunc("GET /healthz", h.serveHealth)
	mux.Handle("GET /style.css", serveAsset("assets/style.css"))
	mux.Handle("GET /live.js", serveAsset("assets/live.js"))
	return mux
}

// limited makes a handler that waits until fewer than maxAnswering others run. If serve fails, the handler answers
// with the error.
func (h *handlers) limited(serve func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case h.answering <- struct{}{}:
			defer func() { <-h.answering }()
		case <-r.Context().Done():
			return
		}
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
	return h.templates.ExecuteTemplate(w, "cluster.html", newClusterPage(overview))
}

func (h *handlers) serveJobPage(w http.ResponseWriter, r *http.Request) error {
	details, err := h.source.job(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return h.templates.ExecuteTemplate(w, "job.html", newJobPage(details))
}

func (h *handlers) serveJobs(w http.ResponseWriter, r *http.Request) error {
	jobs, err := h.source.jobs(r.Context())
	if err != nil {
		return err
	}
	return writeJSON(w, jobs)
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
	return writeJSON(w, report.NewStatus(overview))
}

func (h *handlers) serveMetrics(w http.ResponseWriter, r *http.Request) error {
	overview, err := h.source.overview(r.Context())
	if err != nil {
		return err
	}
	return writeMetrics(w, report.NewStatus(overview))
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
