package web

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"golang.org/x/net/netutil"

	"skerry/node/api"
	"skerry/node/token"
)

// These bounds keep slow or numerous visitors from using up the daemon's descriptors and memory.
const (
	maxConnections = 256
	maxHeaderBytes = 16 << 10
	readTimeout    = 10 * time.Second
	// A visitor must take each writeChunk bytes of an answer within writeTimeout.
	writeTimeout = 30 * time.Second
	writeChunk   = 64 << 10
)

// contentSecurityPolicy lets a page load nothing but this server's own files and answers, and lets no other page
// frame it, which could trick a user into a click.
const contentSecurityPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; " +
	"img-src 'self'; base-uri 'self'; form-action 'self'; frame-ancestors 'none'"

// Options says what to serve, and how.
type Options struct {
	// Client must call from the daemon's own process, so that its calls are a visitor's unless they have a token.
	Client api.Client
	// Hosts returns the names under which the page is served at the time, besides loopback and its own address.
	Hosts func() []string
	// TLS is nil for plain HTTP.
	TLS *tls.Config
	// SignIn lets users act, and Private shows visitors nothing.
	SignIn    bool
	Private   bool
	Transport token.Transport
	// REST answers Slurm's routes. Without SignIn, it is nil.
	REST http.Handler
	Log  *slog.Logger
}

// Serve answers HTTP requests on listener until ctx ends.
func Serve(ctx context.Context, listener net.Listener, options Options) error {
	routes := http.NewServeMux()
	routes.Handle("/", newRoutes(options))
	if options.REST != nil {
		routes.Handle("/slurm/", options.REST)
		routes.Handle("/slurmdb/", options.REST)
	}
	server := &http.Server{
		Handler:        onlyForOwnHosts(options.Hosts, withCommonHeaders(withPacedWrites(routes))),
		BaseContext:    func(net.Listener) context.Context { return ctx },
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		// At a higher level, any visitor could fill the log with failed handshakes.
		ErrorLog: slog.NewLogLogger(options.Log.Handler(), slog.LevelDebug),
	}
	stop := context.AfterFunc(ctx, func() { _ = server.Close() })
	defer stop()

	listener = netutil.LimitListener(listener, maxConnections)
	if options.TLS != nil {
		listener = tls.NewListener(listener, options.TLS)
	}
	err := server.Serve(listener)
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// withCommonHeaders tells browsers to trust no text of a user's as code, and to keep no stale copy of an answer.
func withCommonHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// withPacedWrites gives every route a pacedWriter.
func withPacedWrites(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { next.ServeHTTP(pacedWriter{w}, r) })
}

// pacedWriter times the progress of an answer, and not its whole length or the wait before it.
type pacedWriter struct{ http.ResponseWriter }

// Unwrap lets a route set its own deadline for reading.
func (w pacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w pacedWriter) Write(data []byte) (written int, err error) {
	controller := http.NewResponseController(w.ResponseWriter)
	for chunk := range slices.Chunk(data, writeChunk) {
		if err := controller.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
			return written, err
		}
		n, err := w.ResponseWriter.Write(chunk)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}
