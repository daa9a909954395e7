package web

// This file has what is common to all pages: who may see them, what they are put in, and how they fail.

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"skerry/node/api"
	"skerry/node/web/page"
)

// visit is one request for a page, while there is a leader.
type visit struct {
	*http.Request
	ctx     context.Context
	viewer  viewer
	cluster *page.Cluster
}

// page makes the handler of a page.
func (h *handlers) page(build func(visit) (page.Page, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		began := time.Now()
		frame := h.emptyFrame(r)
		v, err := h.admit(r)
		if err != nil {
			h.renderError(w, frame, err)
			return
		}
		cluster, members, err := h.source.cluster(r.Context())
		frame.Cluster = members.Cluster
		frame.Node = members.Self
		frame.User = v.user.Name
		if err != nil {
			frame.NoLeader = true
			h.render(w, http.StatusServiceUnavailable, frame, noLeaderNotice(members))
			return
		}
		content, err := build(visit{Request: r, ctx: r.Context(), viewer: v, cluster: cluster})
		if err != nil {
			h.renderError(w, frame, err)
			return
		}
		pause := h.pacer.pauseAfter(time.Now(), time.Since(began))
		w.Header().Set("Skerry-Pause", strconv.FormatInt(pause.Milliseconds(), 10))
		h.render(w, http.StatusOK, frame, content)
	}
}

// emptyFrame says nothing of the cluster.
func (h *handlers) emptyFrame(r *http.Request) page.Frame {
	depth := max(0, strings.Count(r.URL.EscapedPath(), "/")-1)
	return page.Frame{Root: cmp.Or(strings.Repeat("../", depth), "./"), CanSignIn: h.options.SignIn}
}

// localFrame has as much as the viewer may see, and needs no leader.
func (h *handlers) localFrame(r *http.Request) page.Frame {
	frame := h.emptyFrame(r)
	if v, err := h.admit(r); err == nil {
		members, _ := api.Members.Do(r.Context(), h.options.Client, api.None{}) // The frame can do without.
		frame.Cluster = members.Cluster
		frame.Node = members.Self
		frame.User = v.user.Name
	}
	return frame
}

func noLeaderNotice(members api.Membership) page.Notice {
	lines := []string{cmp.Or(members.Waiting, "the leader does not answer")}
	lines = append(lines, members.Problems...)
	lines = append(lines, "running jobs go on meanwhile, but none can be submitted, started or shown")
	return page.NewNotice("No leader", true, lines...)
}

func (h *handlers) signInPage() page.Page {
	return page.SignIn{IsOn: h.options.SignIn, IsPrivate: h.options.Private}
}

func (h *handlers) serveSignInPage(w http.ResponseWriter, r *http.Request) {
	h.render(w, http.StatusOK, h.localFrame(r), h.signInPage())
}

func (h *handlers) serveNoSuchPage(w http.ResponseWriter, r *http.Request) {
	h.render(w, http.StatusNotFound, h.localFrame(r), page.NewNotice("There is no such page", false))
}

func (h *handlers) renderError(w http.ResponseWriter, frame page.Frame, err error) {
	status := httpStatusOf(err)
	var content page.Page
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
		content = h.signInPage()
	case http.StatusNotFound:
		content = page.NewNotice("Not found", false, err.Error())
	case http.StatusServiceUnavailable:
		content = page.NewNotice("The cluster does not answer", true, err.Error())
	default:
		content = page.NewNotice("That cannot be shown", false, err.Error())
	}
	h.render(w, status, frame, content)
}

func (h *handlers) render(w http.ResponseWriter, status int, frame page.Frame, content page.Page) {
	html, err := h.renderer.Render(frame, content)
	if err != nil {
		http.Error(w, "the page cannot be made: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write(html) // The visitor may be gone.
}
