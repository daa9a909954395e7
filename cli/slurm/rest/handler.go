package rest

// This file is the way of every request: who makes it, its turn, and how its answer or its error leaves.

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/document"
	"skerry/cli/slurm/format"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/token"
)

// bufferSize is how much of an answer is held back, so that an error until then still gets its own status.
const bufferSize = 64 << 10

type handler struct {
	client    api.Client
	transport token.Transport
	routes    *http.ServeMux
	turns     *turns
}

// NewHandler returns the handler of /slurm/ and /slurmdb/. The client must be one whose calls are a visitor's unless
// they carry a token.
func NewHandler(client api.Client, transport token.Transport) http.Handler {
	h := &handler{client: client, transport: transport, routes: http.NewServeMux(), turns: newTurns()}
	for _, r := range routes() {
		h.routes.HandleFunc(r.pattern, func(w http.ResponseWriter, request *http.Request) { h.serve(w, request, r) })
	}
	return h
}

// ServeHTTP takes a path with or without a slash at its end, as clients write both.
func (h *handler) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	request = request.Clone(request.Context())
	request.URL.Path = strings.TrimSuffix(request.URL.Path, "/")
	request.URL.RawPath = ""
	h.routes.ServeHTTP(w, request)
}

// call is one request of a known user.
type call struct {
	request    *http.Request
	controller *http.ResponseController
	user       job.User
	// inv has the client with the user's token, and nothing of the daemon's process. Its warnings go into out.
	inv *command.Invocation
	out *document.Writer
}

func (h *handler) serve(w http.ResponseWriter, request *http.Request, r route) {
	w.Header().Set("Content-Type", "application/json")
	c := &call{request: request, controller: http.NewResponseController(w)}
	body := &answerWriter{to: w}
	buffer := bufio.NewWriterSize(body, bufferSize)
	c.out = document.NewWriter(buffer, document.Meta{Plugin: pluginOf(request), Source: request.RemoteAddr})

	err := h.signIn(c)
	if err == nil {
		err = h.turns.run(request.Context(), c.user.UID, func() error {
			if err := r.answer(c); err != nil {
				return err
			}
			return buffer.Flush()
		})
	}
	if err == nil {
		return
	}
	if body.hasSent {
		panic(http.ErrAbortHandler) // The status is sent, so only a broken connection can say that the list is cut.
	}
	status, entry := describeError(err)
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.WriteHeader(status)
	c.out.Errors = append(c.out.Errors, entry)
	buffer.Reset(body)
	// The client may be gone.
	_ = c.out.Write(r.blank)
	_ = buffer.Flush()
}

func pluginOf(request *http.Request) string {
	if strings.HasPrefix(request.URL.Path, "/slurmdb") {
		return "slurmdbd"
	}
	return "slurmctld"
}

// signIn has the daemon check the request's token, and gives the call its user and its invocation.
func (h *handler) signIn(c *call) (err error) {
	request := c.request
	if err := h.transport.Check(request); err != nil {
		return api.Errorf(api.Denied, "%v", err)
	}
	client := h.client
	client.Token = cmp.Or(request.Header.Get("X-SLURM-USER-TOKEN"), token.Bearer(request))
	if client.Token == "" {
		return api.Errorf(api.BadToken, "the request has no token; get one with `scontrol token`, "+
			"and send it in X-SLURM-USER-TOKEN or as a bearer")
	}
	c.user, err = api.Caller.Do(request.Context(), client, api.None{})
	if err != nil {
		return err
	}
	if named := request.Header.Get("X-SLURM-USER-NAME"); named != "" && !c.isUser(named) {
		return api.Errorf(api.Denied, "X-SLURM-USER-NAME is %.40q, but the token is that of %s, and acts for nobody "+
			"else; use that user's own token", named, c.user.Name)
	}
	c.out.Meta.User = c.user.Name
	c.inv = &command.Invocation{
		Ctx:    request.Context(),
		UID:    c.user.UID,
		Now:    time.Now(),
		Client: client,
		Stdout: bufio.NewWriter(io.Discard),
		Stderr: warningWriter{c.out},
	}
	return nil
}

// isUser reports whether a name or a number is the caller's.
func (c *call) isUser(text string) bool { return text == c.user.Name || text == format.Int(c.user.UID) }

// warnf adds a warning to the answer. The source is the field or the parameter that it is about.
func (c *call) warnf(source, text string, args ...any) {
	c.out.Warnings = append(c.out.Warnings, document.Warning{Description: fmt.Sprintf(text, args...), Source: source})
}

// warningWriter makes a warning of each line that a command would print on its standard error.
type warningWriter struct{ out *document.Writer }

func (w warningWriter) Write(line []byte) (int, error) {
	text := strings.TrimPrefix(strings.TrimPrefix(string(line), ": "), "warning: ")
	w.out.Warnings = append(w.out.Warnings, document.Warning{Description: strings.TrimSpace(text)})
	return len(line), nil
}

// answerWriter notes whether an answer has begun, after which its status cannot change.
type answerWriter struct {
	to      io.Writer
	hasSent bool
}

func (w *answerWriter) Write(data []byte) (int, error) {
	w.hasSent = true
	return w.to.Write(data)
}
