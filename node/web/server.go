package web

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"time"

	"golang.org/x/net/netutil"

	"skerry/node/api"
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

// contentSecurityPolicy lets a page load nothing but this server's own style sheet, script and answers.
const contentSecurityPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; " +
	"img-src data:"

// Serve answers HTTP requests on listener until ctx ends. A request must be addressed to the listener's own address,
// to loopback, or to one of the names that hosts returns at the time.
func Serve(ctx context.Context, listener net.Listener, client api.Client, hosts func() []string) error {
	routes := newRoutes(&source{client: client})
	server := &http.Server{
		Handler:        onlyForOwnHosts(hosts, withCommonHeaders(routes)),
		BaseContext:    func(net.Listener) context.Context { return ctx },
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		MaxHeaderBytes: maxHeaderBytes,
	}
	stop := context.AfterFunc(ctx, func() { _ = server.Close() })
	defer stop()

	err := server.Serve(netutil.LimitListener(listener, maxConnections))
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
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// pacedWriter times the progress of an answer, and not its whole length or the wait before it.
type pacedWriter struct{ http.ResponseWriter }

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
