//go:build long

package integration

// This file tests what takes a page several refreshes, which are 2 s apart.

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"strings"
	"syscall"
	"testing"
)

func TestWebPageAsItRefreshes(t *testing.T) {
	t.Parallel()
	w := startWebLab(t)
	w.run(t, "draining", webLab.testDraining)
	w.run(t, "keyboard", webLab.testKeyboard)
	w.run(t, "signing in", webLab.testSigningIn)
	w.run(t, "hung node", webLab.testHungNode)
}

func (w webLab) testDraining(*testing.T) {
	b := w.browser
	b.Visit(webAddress)
	w.root.Must("scontrol update nodename=n3 state=drain reason='a new disk'")
	b.Reads("#node-n3", "n3 draining CPUs 1 of 8 in use a new disk")
	b.Says("#verdict", "n3 being drained by root")
	b.Click("#node-n3")
	b.Says("#events", "by root: a new disk")
	b.Reads("#jobs td.name", "assemble")
	b.Screenshots("draining")
	w.root.Must("scontrol update nodename=n3 state=resume")
}

func (w webLab) testKeyboard(*testing.T) {
	b := w.browser
	b.Visit(webAddress)
	b.TabTo("#queue-" + w.wide + " .id a")
	added := w.ann.Submit("-J added -w gpu1 -t 5" + forever)
	b.Says("#queue-"+added, "running")
	b.Enter("")
	b.Reads("h1", "ocean waiting")

	b.TabTo(`#menu [href="jobs"]`)
	b.Enter("")
	b.Reads("h1", "Jobs")
	b.TabTo(`[name="q"]`)
	b.Enter("LOS")
	b.Reads("#found td.name", "lost")
	b.Shows("location.search", "?q=LOS")

	b.Visit(webAddress)
	release := b.Press("#queue-" + w.wide + " .id a")
	w.ann.Must("scancel " + added)
	w.ann.Reaches(added, "CANCELLED")
	b.Run("refresh()")
	release()
	b.Reads("h1", "ocean waiting")

	b.Run("getSelection().selectAllChildren(document.querySelector('h1'))")
	b.Says("#pulse", "Paused")
}

func (w webLab) testSigningIn(t *testing.T) {
	b := w.browser
	link := w.ann.Must("skerry web")
	w.root.Must("curl -sSf " + link) // A chat's preview does not use it up.
	b.Visit(link)
	b.Reads("#user", "ann")
	b.Visit(link)
	b.Says("#message", "has been used")
	b.Screenshots("used-link")

	b.Visit(webAddress + "/jobs?account=private-account&state=failed")
	b.Reads("#found td.name", "lost")
	b.Visit(webAddress + "/jobs/" + w.climate)
	b.Says("#script", "srun -J prepare")
	b.Reads("#output pre", "private-output")
	b.Screenshots("own-job")

	id := w.ann.Submit(`-J own -w gpu1 -t 5 --begin=now+1hour ` +
		`--wrap 'echo "<b>$(id -un)</b>"; ` + w.Path("bin/gate") + ` go-on; ` +
		`printf "1%%\r\033[1m9%%\033[0m\n"; sleep 1000'`)
	b.Visit(webAddress + "/jobs/" + id)
	b.Click(`[data-post$="/hold"]`)
	b.Says("#why", "JobHeldUser")
	w.ann.Must("scontrol update jobid=" + id + " starttime=now")
	b.Click(`[data-post$="/release"]`)
	b.Reads("#output pre", "<b>ann</b>")
	w.ann.Must("touch go-on")
	b.Reads("#output pre", "<b>ann</b> 9%")
	b.Resize(390, 800)
	b.Click(".ask summary")
	b.Shows("(box => box.left > 0 && box.right < 390)(document.querySelector('.ask .card').getBoundingClientRect())",
		"true")
	b.Screenshots("cancel")
	b.Click(`[data-post$="/cancel"]`)
	w.ann.Reaches(id, "CANCELLED")
	b.Run("refresh()")
	b.Click(`[id$="/rerun"] summary`)
	b.Click(`[data-post$="/rerun"]`)
	b.Reads("h1", "own running")
	b.Reads("#output pre", "<b>ann</b> 9%")
	w.ann.Must("scancel -n own")

	// A server of another user's, on another port of this host, gets nothing with which to act.
	listener := w.root.Listen("127.0.0.1:8001")
	go func() { // It ends with its listener.
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			request, _ := httputil.DumpRequest(r, false)
			fmt.Fprintf(w, "<!DOCTYPE html><pre>%s</pre>", request)
		}))
	}()
	b.Visit("http://127.0.0.1:8001/")
	if got := b.Run("document.body.innerText"); strings.Contains(got, "Cookie") || strings.Contains(got, "Bearer") {
		t.Errorf("another port gets %s", got)
	}
	b.Shows("localStorage.length + document.cookie", "0")
}

func (w webLab) testHungNode(*testing.T) {
	b := w.browser
	b.Visit(webAddress)
	b.Reads("#pulse", "Live")
	w.Signal("n2", syscall.SIGSTOP)
	defer w.Signal("n2", syscall.SIGCONT)
	b.Run("scrollTo(0, document.body.scrollHeight)")
	b.Says("#stale", "does not answer")
	b.Shows("scrollY > 0 && document.getElementById('stale').getBoundingClientRect().top > 0", "true")
	b.Screenshots("hung")
}
