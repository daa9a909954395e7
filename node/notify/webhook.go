package notify

// This file posts to webhooks. Go's errors quote the URL, the host or what the server sent, so none of them leaves it.

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"skerry/node/config"
)

const (
	// postGap is the pause after each of one user's posts. Slack takes one message a second for a channel.
	postGap = time.Second
	// postsPerSecond bounds all users' posts together. Discord takes 50 a second from one address.
	postsPerSecond = 20
	// postTimeout bounds a post from its look-up of the host to the end of the answer's header.
	postTimeout = 10 * time.Second
	// maxAnswerHeader bounds that header. The body of an answer is never read.
	maxAnswerHeader = 64 << 10
)

// poster is safe for concurrent use.
type poster struct {
	// A transport, unlike an http.Client, never follows a redirect.
	transport *http.Transport
	limiter   *rate.Limiter
	timeout   time.Duration
}

func newPoster() *poster {
	return &poster{
		transport: &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			DialContext:            (&net.Dialer{Timeout: postTimeout}).DialContext,
			TLSHandshakeTimeout:    postTimeout,
			DisableKeepAlives:      true,
			DisableCompression:     true,
			MaxResponseHeaderBytes: maxAnswerHeader,
		},
		limiter: rate.NewLimiter(postsPerSecond, postsPerSecond),
		timeout: postTimeout,
	}
}

// post waits for its turn, and sends a JSON document if the settings then in force allow the address. It returns nil if
// the server took the document.
func (p *poster) post(ctx context.Context, inForce func() *config.Settings, address string, document []byte) *failure {
	if err := p.limiter.Wait(ctx); err != nil {
		return &failure{public: "the daemon is stopping"}
	}
	target, err := inForce().AllowedWebhook(address)
	if err != nil {
		return &failure{public: err.Error()} // It never quotes the URL.
	}
	return p.send(ctx, target, document)
}

// postToAdmins waits behind no user's posts. It drops the document if the settings no longer have a URL for it.
func (p *poster) postToAdmins(ctx context.Context, settings *config.Settings, document []byte) *failure {
	if settings.AdminWebhook == "" {
		return nil
	}
	return p.send(ctx, settings.AdminWebhook, document)
}

func (p *poster) send(ctx context.Context, target string, document []byte) *failure {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(document))
	if err != nil {
		return &failure{public: "the URL is not well formed"}
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "skerry")
	answer, err := p.transport.RoundTrip(request)
	if err != nil {
		return &failure{public: p.describe(err)}
	}
	defer answer.Body.Close()
	return failureOf(answer, time.Now())
}

// describe puts the error of a post into words of skerry's own.
func (p *poster) describe(err error) string {
	_, isLookup := errors.AsType[*net.DNSError](err)
	_, isCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	netErr, isNetErr := errors.AsType[net.Error](err)
	switch {
	case isLookup:
		return "the server's name cannot be looked up"
	case isCertificate:
		return "the server's certificate is not trusted"
	case isNetErr && netErr.Timeout():
		return fmt.Sprintf("the server does not answer within %s", p.timeout)
	case errors.Is(err, syscall.ECONNREFUSED):
		return "the server refuses the connection"
	case errors.Is(err, syscall.ENETUNREACH) || errors.Is(err, syscall.EHOSTUNREACH):
		return "there is no route to the server"
	}
	return "the connection breaks, or the server does not speak the URL's protocol"
}

// failureOf judges an answer by its status code. It gives the standard's words for that, and not the server's.
func failureOf(answer *http.Response, now time.Time) *failure {
	code := answer.StatusCode
	if code >= http.StatusOK && code < http.StatusMultipleChoices {
		return nil
	}
	public := strings.TrimSpace(fmt.Sprintf("the server answers %d %s", code, http.StatusText(code)))
	if code >= http.StatusMultipleChoices && code < http.StatusBadRequest {
		public += ", and no redirect is followed"
	}
	return &failure{public: public, retryAfter: retryAfter(answer.Header.Get("Retry-After"), now)}
}

// retryAfter reads seconds, which Discord may give with a fraction, or a date. Anything else counts as no pause.
func retryAfter(value string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, maxPause.Seconds()) * float64(time.Second))
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(0, date.Sub(now))
	}
	return 0
}
