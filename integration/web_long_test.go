//go:build long

package integration

import (
	"fmt"
	"testing"

	"skerry/integration/lab"
)

func TestWebPageInBadWeather(t *testing.T) {
	t.Parallel()
	w := startWebLab(t)
	b := w.browser
	used := bearing(linkToken(w.ann))
	unused := bearing(linkToken(w.ann))
	session := bearing(w.root.Must(webGet + "/sign-in -X POST" + used))

	// An election ends every link, and no session.
	leader := w.AwaitLeader("n2", 3).Leader
	w.Crash(leader)
	other := w.Host(w.Other(leader))
	w.AwaitLeader(other.Name, 3, leader)
	for _, link := range []string{used, unused} {
		other.Says("curl -s -X POST "+webAddress+"/sign-in"+link, "last election")
	}
	other.ComesToSay(webGet+"/jobs?q=lost"+session, "failed", "Sign out")
	w.StartDaemon(leader)
	w.root.Becomes("sinfo -h -N -r -o %N | sort -u | wc -l", "4")

	status := w.AwaitLeader("n2", 3)
	stranded := w.ann.Submit("-J stranded -w gpu1 -t 60" + forever)
	w.root.Reaches(stranded, "RUNNING")
	b.Visit(webAddress)
	w.Crash("gpu1")
	b.Reads("h1", "1 node is down")
	b.Says("#free-cpus", "of 24", "8 more out of service")
	b.Reads("#queue-"+stranded+" .state", "no contact")
	b.Screenshots("node-down")
	b.Click("#queue-" + stranded + " .id a")
	b.Says("#why", "nothing is heard from gpu1")
	b.Screenshots("stranded")
	b.Visit(webAddress + "/nodes/gpu1")
	b.Screenshots("silent-node")

	for _, voter := range status.Voters {
		if voter != "n2" && voter != "gpu1" {
			w.Crash(voter)
		}
	}
	b.Reads("h1", "No leader")
	b.Reads("#pulse", "No leader")
	b.Reads("#stale", "")
	b.Screenshots("no-leader")
}

func TestABrowserSignsInToAPrivatePageAndDownloads(t *testing.T) {
	t.Parallel()
	const tables = "[web]\nlisten = \"127.0.0.1:7681\"\nsign_in = true\npublic = false"
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1), Tables: tables, Unstarted: true})
	h := c.Host("n1")
	h.NameUsers("ann")
	c.StartDaemons()
	ann := h.As(4001)
	id := ann.Submit("-W -J count -o out -e err --wrap 'seq 100000; echo oops >&2'")

	b := h.Browse()
	b.Resize(1280, 800)
	b.Call("Page.setDownloadBehavior", fmt.Sprintf(`{"behavior": "allow", "downloadPath": %q}`, c.Path("work")), nil)
	b.Visit(webAddress + "/jobs/" + id)
	b.Says("main", "shows nothing to visitors")
	b.Visit(ann.Must("skerry web"))
	b.Click("#ends-" + id + " .id a")
	b.Reads("#errors pre", "oops")
	const isAtItsEnd = "(pre => pre.scrollTop > 0 && pre.textContent.endsWith('100000\\n'))"
	b.Shows(isAtItsEnd+"(document.querySelector('#output pre'))", "true")
	b.Click("#output button")
	h.Becomes("cmp out "+id+"-output.txt", "")
	b.Click(`#menu [href="usage"]`)
	b.Click("#by-user [data-download]")
	h.Becomes("cut -d, -f1 usage.csv", "user\nann")

	b.Run("localStorage.setItem(sessionKey, 'damaged')")
	b.Says("#message", "signed out")
	b.Says("main", "shows nothing to visitors")
}
