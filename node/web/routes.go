package web

import (
	"net/http"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/web/page"
)

// These bound the requests of each kind that are answered at once, so that visitors cannot use up the daemon's calls
// or its memory. Further requests wait, and only behind those of their own kind.
const (
	maxAboutCluster = 4
	maxAboutOneJob  = 4
	maxSearches     = 4
	maxJobLists     = 2
	maxActions      = 4
	maxDownloads    = 8
)

const plainText = "text/plain; charset=utf-8"

// handlers holds what the routes have in common.
type handlers struct {
	options  Options
	source   *source
	renderer page.Renderer
	pacer    pacer
}

// newRoutes returns the handler of all the paths that docs/web.md and docs/web-setup.md list.
func newRoutes(options Options) http.Handler {
	h := &handlers{options: options, source: newSource(options.Client), renderer: page.NewRenderer()}
	aboutCluster := make(limiter, maxAboutCluster)
	aboutOneJob := make(limiter, maxAboutOneJob)
	searches := make(limiter, maxSearches)
	actions := make(limiter, maxActions)
	statuses := make(limiter, maxAboutCluster) // These may wait for a reading of the whole queue.
	mux := http.NewServeMux()
	route := func(l limiter, handler http.HandlerFunc, patterns ...string) {
		for _, pattern := range patterns {
			mux.Handle(pattern, l.limit(handler))
		}
	}
	route(aboutCluster, h.page(h.frontPage), "GET /{$}")
	route(aboutCluster, h.page(h.nodePage), "GET /nodes", "GET /nodes/{$}", "GET /nodes/{name}")
	route(aboutOneJob, h.page(h.jobPage), "GET /jobs/{id}")
	route(searches, h.page(h.jobsPage), "GET /jobs", "GET /jobs/{$}")
	route(searches, h.page(h.usagePage), "GET /usage", "GET /usage/{$}")
	route(searches, h.data(h.serveUsageCSV), "GET /usage.csv")
	route(aboutCluster, h.serveSignInPage, "GET /sign-in")
	route(aboutCluster, h.serveNoSuchPage, "GET /")

	route(actions, h.signIn, "POST /sign-in")
	route(actions, h.data(act), "POST /jobs/{id}/{verb}")
	route(make(limiter, maxDownloads), h.data(serveJobFile), "GET /jobs/{id}/{file}")

	route(make(limiter, maxJobLists), h.data(h.serveJobs), "GET /api/v1/jobs")
	route(aboutOneJob, h.data(h.serveJob), "GET /api/v1/jobs/{id}")
	route(aboutOneJob, h.data(h.serveWhy), "GET /api/v1/jobs/{id}/why")
	route(statuses, h.data(h.serveNodes), "GET /api/v1/nodes")
	route(statuses, h.data(h.serveStatus), "GET /api/v1/status")
	route(statuses, h.data(h.serveMetrics), "GET /metrics")
	mux.Handle("GET /api/", http.NotFoundHandler())
	// The health check is not limited, so that it answers while other requests wait for a leader.
	mux.HandleFunc("GET /healthz", h.serveHealth)
	for _, name := range []string{"style.css", "live.js", "icon.svg"} {
		mux.HandleFunc("GET /"+name, func(w http.ResponseWriter, r *http.Request) {
			http.ServeFileFS(w, r, page.Assets, "assets/"+name)
		})
	}
	return http.NewCrossOriginProtection().Handler(mux)
}

// limiter is a semaphore, with a token for each request that is being answered.
type limiter chan struct{}

// limit makes a handler that waits for a token.
func (l limiter) limit(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case l <- struct{}{}:
			defer func() { <-l }()
			serve(w, r)
		case <-r.Context().Done():
		}
	}
}

// data makes the handler of a route that is no page. It answers an error with a line of text.
func (h *handlers) data(serve func(http.ResponseWriter, *http.Request, viewer) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v, err := h.admit(r)
		if err == nil {
			err = serve(w, r, v)
		}
		if err != nil {
			writeError(w, err)
		}
	}
}

func writeError(w http.ResponseWriter, err error) {
	if api.Is(err, api.BadToken) {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	http.Error(w, job.Printable(err.Error()), httpStatusOf(err))
}

func httpStatusOf(err error) int {
	switch {
	case api.Is(err, api.UnknownJob):
		return http.StatusNotFound
	case api.Is(err, api.Invalid):
		return http.StatusBadRequest
	case api.Is(err, api.BadToken):
		return http.StatusUnauthorized
	case api.Is(err, api.Denied):
		return http.StatusForbidden
	default:
		return http.StatusServiceUnavailable
	}
}
