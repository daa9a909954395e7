package integration

// This file has the parts of TestWebPage that a browser does.

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"
)

func (w webLab) testFrontPage(*testing.T) {
	b := w.browser
	b.Visit(webAddress)
	b.Reads("h1, h2", "1 thing to look at|Free now|Queue 5 running, 35 waiting|Recent ends|"+
		"Timeline the jobs above, up to their time limits")
	b.Reads(".gpus", "a100 GPUs 1 free of 2 on gpu1")
	b.Reads(".tile .head", "n1 full|n2 full|n3 memory full|gpu1 has room")
	b.Says(".island h3", "Island east", "Island west 4 CPUs")
	b.Says("#queue-"+w.wide, "Resources · should start")
	b.Shows("document.querySelectorAll('#bar-"+w.wide+" rect.planned').length", "1")
	for scheme, colour := range map[string]string{"dark": "rgb(15, 19, 25)", "light": "rgb(244, 246, 249)"} {
		b.Prefer(scheme)
		b.Shows("getComputedStyle(document.body).backgroundColor", colour)
	}
	b.Screenshots("front")
}

func (w webLab) testClicks(*testing.T) {
	b := w.browser
	b.Visit(webAddress)
	b.Click("#ends-title .title a")
	b.Click("#found-" + w.lost + " .id a")
	b.Reads("h1", "lost failed")
	b.Says("#facts", "Started today", "Ended today")

	b.Click("#menu .brand")
	b.Click("#queue-" + w.sweep + " .id a")
	b.Reads("#states a", "1 failed|2 running|34 waiting|3 completed")
	b.Screenshots("array")
	b.Click("#map .bad")
	b.Says("#facts", "Exit status 9")
	b.Click(`#facts [href^="nodes/"]`)
	b.Reads("h1", "gpu1 has room")
	b.Reads("#gpus td:nth-child(3)", "held|free")

	b.Visit(webAddress + "/jobs/" + w.wide)
	b.Screenshots("waiting")
	b.Click(`#why [href="jobs/` + w.climate + `"]`)
	b.Reads("#steps .name", "batch|prepare|solve")
	b.Shows("document.querySelectorAll('polyline').length", "4")
	b.Reads(".limit + text", "limit 200M|limit 8")

	b.Click(`#menu [href="usage"]`)
	b.Says("#by-user", "ann", "bob")
	b.Click(`#by-user [href$="ann"]`)
	b.Reads("#found td.name", "train|climate|lost")
	b.Visit(webAddress + "/jobs/x")
	b.Says("#notice", `"x" is not a job`)
	b.Screenshots("bad-id")
}

func (w webLab) testLayout(t *testing.T) {
	b := w.browser
	const markup = `<img src=x onerror="document.title=1"><b>`
	var indexes []string
	for i := range 30 {
		indexes = append(indexes, fmt.Sprint(1000*i*i+i))
	}
	begin := time.Date(time.Now().Year()+1, time.June, 1, 12, 0, 0, 0, time.UTC)
	scattered := w.bob.Submit("-H -J '" + markup + "' --array=" + strings.Join(indexes, ",") + " --wrap true")
	longName := strings.Repeat("x", 200)
	late := w.bob.Submit("-t 5 -J " + longName + " --begin=" + begin.Format("2006-01-02T15:04") + forever)

	b.Call("Emulation.setTimezoneOverride", `{"timezoneId": "Asia/Kolkata"}`, nil)
	b.Visit(webAddress)
	b.Reads("#queue-"+scattered+" .name", markup)
	b.Shows("document.querySelectorAll('main img').length", "0")
	b.Says("#queue-"+late+" time", fmt.Sprint(begin.Year()), "17:30")
	b.Says("#bar-"+late, "starts")
	b.Shows("document.querySelector('#bar-"+w.climate+" rect').getBoundingClientRect().width > 100", "true")
	b.Shows("performance.getEntriesByType('resource').every(r => r.name.startsWith(location.origin))", "true")
	b.Screenshots("awkward")

	const outOfSight = `[document.documentElement.scrollWidth > innerWidth, ` +
		`...[...document.querySelectorAll('td.where')].map(e => e.getBoundingClientRect())` +
		`.filter(box => box.right > innerWidth || box.width < 200)].join()`
	for _, path := range []string{"/", "/jobs", "/jobs/" + late, "/jobs/" + scattered, "/nodes/gpu1", "/usage"} {
		b.Visit(webAddress + path)
		for _, width := range []int{390, 1280} {
			b.Resize(width, 800)
			if got := b.Run(outOfSight); got != "false" {
				t.Errorf("%s does not fit in %d pixels: %s", path, width, got)
			}
		}
	}
	w.bob.Must("scancel " + scattered + " " + late)
}

func (w webLab) testProxy(*testing.T) {
	target, _ := url.Parse(webAddress)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = w.root.HTTP().Transport
	listener := w.root.Listen("127.0.0.1:8000")
	go func() { _ = http.Serve(listener, http.StripPrefix("/lab/queue", proxy)) }() // It ends with its listener.

	b := w.browser
	b.Visit(w.bob.Must("skerry web --address http://127.0.0.1:8000/lab/queue/"))
	b.Reads("#user", "bob")
	b.Click("#queue-" + w.sweep + " .id a")
	b.Click("#map .bad")
	b.Click(`#facts [href^="nodes/"]`)
	b.Shows("location.pathname + ' ' + getComputedStyle(document.querySelector('.top')).position",
		"/lab/queue/nodes/gpu1 sticky")
	b.Click("#sign-out")
	b.Reads(".who", "Sign in")
}
