package integration

// This file has the parts of TestWebPage for users who sign in.

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"strings"
	"testing"

	"skerry/integration/lab"
)

// bearing returns curl's option that sends a token.
func bearing(token string) string { return " -H 'Authorization: Bearer " + token + "'" }

func linkToken(h *lab.Host) string {
	_, token, _ := strings.Cut(h.Must("skerry web"), "#")
	return token
}

// signIn returns curl's option that sends a new session of the host's user.
func signIn(h *lab.Host) string {
	return bearing(h.Must(webGet + "/sign-in -X POST" + bearing(linkToken(h))))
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

func (w webLab) testGuards(t *testing.T) {
	ann := signIn(w.ann)
	bob := signIn(w.bob)
	job := webGet + "/jobs/" + w.climate
	w.root.Prints(job+"/output"+ann, "private-output")
	for _, request := range []string{"/output", "/script", "/cancel -X POST", "/rerun -X POST"} {
		w.root.Refuses(job+request+bob, "403")
	}
	if text := w.root.Must(job + bob); strings.Contains(strings.ReplaceAll(text, "private-account", ""), "private") {
		t.Errorf("another user is shown what is private:\n%s", text)
	}
	w.root.Refuses(job+"/cancel"+ann, "404")
	w.root.Refuses(job+"/cancel -X POST -H 'Sec-Fetch-Site: same-site'"+ann, "403")
	w.root.Refuses(job+"/cancel -X POST -H 'Origin: http://127.0.0.1:8001'"+ann, "403")
	w.root.Says(job+" -I", "script-src 'self'", "frame-ancestors 'none'")

	link := bearing(linkToken(w.ann))
	w.root.Refuses(job+"/output"+link, "401")
	w.root.Refuses(webGet+"/sign-in -X POST"+ann, "401")
	w.ann.Must(webGet + "/sign-in -X POST" + link)
	w.bob.Refuses(webGet+"/sign-in -X POST"+link, "401")

	exported := w.ann.Submit("-H --export=ALL,SIZE=3 --wrap true")
	w.ann.Must("scancel " + exported)
	w.root.Says("curl -s -X POST "+webAddress+"/jobs/"+exported+"/rerun"+ann, "run `skerry rerun "+exported+"`")
	again := w.root.Must(webGet + "/jobs/" + w.sweep + "/rerun-failed -X POST" + bob + " | tr -dc 0-9")
	w.root.Reaches(again+"_3", "FAILED")
	w.root.Prints("sacct -Xn -j "+again+" | wc -l", "1")
	w.root.Reaches(w.climate, "RUNNING")
}
