package web

// This file finds out who makes a request, and signs users in.

import (
	"io"
	"net/http"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/token"
)

// viewer is who makes a request.
type viewer struct {
	// client calls as them. It has no token if they are a visitor.
	client api.Client
	user   job.User
}

func (v viewer) isSignedIn() bool { return v.client.Token != "" }

func (v viewer) owns(j *job.Job) bool { return v.isSignedIn() && j.User.UID == v.user.UID }

func notSignedIn() error {
	return api.Errorf(api.BadToken, "sign in first, with the link that `skerry web` prints")
}

// clientFor passes on the request's token, if it has one and may have.
func (h *handlers) clientFor(r *http.Request) (api.Client, error) {
	client := h.options.Client
	text := token.Bearer(r)
	if text == "" || !h.options.SignIn {
		return client, nil
	}
	if err := h.options.Transport.Check(r); err != nil {
		return client, api.Errorf(api.BadToken, "%v", err)
	}
	client.Token = text
	return client, nil
}

// admit refuses a bad token, and a visitor where the cluster is private.
func (h *handlers) admit(r *http.Request) (viewer, error) {
	client, err := h.clientFor(r)
	switch {
	case err != nil:
		return viewer{}, err
	case client.Token == "" && h.options.Private:
		return viewer{}, notSignedIn()
	case client.Token == "":
		return viewer{client: client}, nil
	}
	user, err := api.Viewer.Do(r.Context(), client, api.None{})
	if err != nil {
		return viewer{}, err
	}
	return viewer{client: client, user: user}, nil
}

// signIn takes the token of a link, and answers with that of a session.
func (h *handlers) signIn(w http.ResponseWriter, r *http.Request) {
	client, err := h.clientFor(r)
	if err == nil && !h.options.SignIn {
		err = api.Errorf(api.Denied, "nobody can sign in on this node; ask an admin to set sign_in = true under [web]")
	}
	var session string
	if err == nil {
		session, err = api.SignIn.Do(r.Context(), client, api.None{})
	}
	if err != nil {
		writeError(w, err)
		return
	}
	w.Header().Set("Content-Type", plainText)
	_, _ = io.WriteString(w, session) // The browser may be gone.
}
