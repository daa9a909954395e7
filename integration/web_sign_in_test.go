package integration

// This file has the parts of TestWebPage for users who sign in.

import (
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

	w.root.Refuses(webGet+"/slurm/v0.0.41/jobs"+ann, "401")
	link := bearing(linkToken(w.ann))
	w.root.Refuses(webGet+"/slurm/v0.0.41/jobs"+link, "401")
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
