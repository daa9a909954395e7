// Package web serves the read-only page, the JSON routes and the metrics.
//
// It asks the local daemon as any command would, and passes every job through
// report.Public and every view through report.ViewForVisitors,
// since it does not know who is looking.
package web

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/report"
)

const (
	maxConnections = 256
	// maxAnswering keeps visitors from using up the daemon's calls or memory. Other requests wait their turn.
	maxAnswering = 4
	patience     = 30 * time.Second
)

// Serve answers on listener until ctx ends. Besides its own address and loopback, it answers only for the hosts.
func Serve(ctx context.Context, listener net.Listener, client api.Client, hosts func() []string) error {
	server := &http.Server{
		Handler:     onlyForOwnHosts(hosts, routes(&source{client: client})),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ReadTimeout: patience / 3, WriteTimeout: patience, MaxHeaderBytes: 16 << 10,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(netutil.LimitListener(listener, maxConnections)); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func routes(s *source) http.Handler {
	mux := http.NewServeMux()
	turns := make(chan struct{}, maxAnswering)
	pages := parsePages()
	handle := func(path string, answer func(http.ResponseWriter, *http.Request) error) {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
			select {
			case turns <- struct{}{}:
				defer func() { <-turns }()
			case <-r.Context().Done():
				return
			}
			if err := answer(w, r); err != nil {
				http.Error(w, job.Printable(err.Error()), statusOf(err))
			}
		})
	}
	handleJSON := func(path string, answer func(*http.Request) (any, error)) {
		handle("/api/v1/"+path, func(w http.ResponseWriter, r *http.Request) error {
			body, err := answer(r)
			if err != nil {
				return err
			}
			document, err := json.Marshal(body)
			if err != nil {
				return err
			}
			w.Header().Set("Content-Type", "application/json")
			_, err = w.Write(append(job.PrintableJSON(document), '\n'))
			return err
		})
	}

	handle("/{$}", func(w http.ResponseWriter, r *http.Request) error {
		o, err := s.overview(r.Context())
		if err != nil {
			return err
		}
		return pages.ExecuteTemplate(w, "cluster.html", newClusterPage(o))
	})
	handle("/jobs/{id}", func(w http.ResponseWriter, r *http.Request) error {
		found, err := s.job(r.Context(), r.PathValue("id"))
		if err != nil {
			return err
		}
		return pages.ExecuteTemplate(w, "job.html", newJobPage(found))
	})
	handleJSON("jobs", func(r *http.Request) (any, error) { return s.jobs(r.Context()) })
	handleJSON("jobs/{id}", func(r *http.Request) (any, error) {
		found, err := s.job(r.Context(), r.PathValue("id"))
		if found.Array != nil {
			return found.Array, err
		}
		return found.Job, err
	})
	handleJSON("jobs/{id}/why", func(r *http.Request) (any, error) {
		found, err := s.job(r.Context(), r.PathValue("id"))
		return found.Why, err
	})
	handleJSON("nodes", func(r *http.Request) (any, error) {
		view, err := api.Cluster.Do(r.Context(), s.client, api.None{})
		return report.Nodes(new(report.ViewForVisitors(view))), err
	})
	handleJSON("status", func(r *http.Request) (any, error) {
		o, err := s.overview(r.Context())
		return report.NewStatus(o), err
	})
	handle("/metrics", func(w http.ResponseWriter, r *http.Request) error {
		o, err := s.overview(r.Context())
		if err != nil {
			return err
		}
		return writeMetrics(w, report.NewStatus(o))
	})
	// It takes no turn, so that it answers while the others wait for a leader.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, r *http.Request) {
		if members, err := api.Members.Do(r.Context(), s.client, api.None{}); err != nil || members.Leader == "" {
			http.Error(w, "no leader: "+members.Waiting, http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n") // The caller may be gone.
	})
	for _, name := range []string{"style.css", "live.js"} {
		mux.HandleFunc("GET /"+name, func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, assets, "assets/"+name) })
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

func statusOf(err error) int {
	switch {
	case api.Is(err, api.UnknownJob):
		return http.StatusNotFound
	case api.Is(err, api.Invalid):
		return http.StatusBadRequest
	}
	return http.StatusServiceUnavailable
}
