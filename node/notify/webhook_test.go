package notify

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"skerry/node/config"
)

func allowing(prefixes ...string) func() *config.Settings {
	return func() *config.Settings { return &config.Settings{Webhooks: prefixes} }
}

func TestAFailedPostIsPutInSkerrysOwnWords(t *testing.T) {
	t.Parallel()
	var strays atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		raw := func(answer string) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			fmt.Fprint(conn, answer)
		}
		switch strings.TrimPrefix(r.URL.Path, "/hush/") {
		case "empty":
			w.WriteHeader(http.StatusNoContent)
		case "endless":
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		case "moved":
			http.Redirect(w, r, "/hush/stray", http.StatusTemporaryRedirect)
		case "hung":
			<-r.Context().Done()
		case "worded":
			raw("HTTP/1.1 404 hush\r\n\r\nhush")
		case "garbled":
			raw("hush\r\n\r\n")
		case "bulky":
			raw("HTTP/1.1 200 OK\r\nHush: " + strings.Repeat("x", 2*maxAnswerHeader) + "\r\n\r\n")
		default:
			strays.Add(1)
		}
	}))
	defer server.Close()
	const broken = "the connection breaks, or the server does not speak the URL's protocol"
	for path, want := range map[string]string{
		"empty":    "",
		"endless":  "",
		"moved":    "the server answers 307 Temporary Redirect, and no redirect is followed",
		"hung":     "the server does not answer within 50ms",
		"worded":   "the server answers 404 Not Found",
		"garbled":  broken,
		"bulky":    broken,
		"../stray": config.ErrWebhookNotAllowed.Error(),
	} {
		p := newPoster()
		if path == "hung" {
			p.timeout = 50 * time.Millisecond
		}
		failed := p.post(t.Context(), allowing(server.URL+"/hush/"), server.URL+"/hush/"+path, []byte("{}"))
		if (failed == nil) != (want == "") || failed != nil && *failed != (failure{public: want}) {
			t.Errorf("%s gives %+v, want %q", path, failed, want)
		}
	}
	if strays.Load() > 0 {
		t.Error("a post went where it may not")
	}
}

func TestAnUnknownCertificateIsRefused(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	failed := newPoster().post(t.Context(), allowing(server.URL+"/"), server.URL, nil)
	if failed == nil || failed.public != "the server's certificate is not trusted" {
		t.Errorf("got %+v", failed)
	}
}

func TestRetryAfterIsReadInEachForm(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"30":                            30 * time.Second,
		"2.5":                           2500 * time.Millisecond,
		"1e300":                         maxPause,
		"Tue, 01 Jan 2030 00:01:00 GMT": time.Minute,
		"NaN":                           0,
		"-1":                            0,
		"":                              0,
	} {
		answer := &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {value}}}
		if got := failureOf(answer, now).retryAfter; got != want {
			t.Errorf("%q gives %s, want %s", value, got, want)
		}
	}
}
