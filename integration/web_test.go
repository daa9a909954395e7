package integration

import (
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

const webTables = `
[[nodes]]
names = "gpu1"
gpus = ["a100:/dev/full", "a100:/dev/random"]
[islands]
east = "n[1-3]"
west = "gpu1"
[accounts.private-account]
users = ["ann"]
[web]
listen = "127.0.0.1:7681"
sign_in = true`

const (
	webAddress = "http://127.0.0.1:7681"
	webGet     = "curl -gsSf " + webAddress
)

// webLab is one cluster with jobs of every kind, and one browser on n2.
type webLab struct {
	*lab.Cluster
	root, ann, bob *lab.Host
	browser        *lab.Browser
	// These are the ids of jobs that run, wait, have failed, and of an array of which one element has failed.
	climate, wide, lost, sweep string
}

func startWebLab(t *testing.T) webLab {
	testneed.Programs(t, "curl", "jq")
	c := lab.Start(t, lab.Options{Hosts: append(lab.Names(3), "gpu1"), Tables: webTables, Unstarted: true})
	for _, h := range c.Hosts() {
		h.NameUsers("ann", "bob")
	}
	c.StartDaemons()
	c.AwaitIdle()
	w := webLab{Cluster: c, root: c.Host("n2"), ann: c.Host("n1").As(4001), bob: c.Host("n3").As(4002)}
	c.Write("work/private.sh", "#!/bin/sh\necho private-output\nsrun -J prepare true private-argument\n"+
		"srun -J solve sh -c 'head -c $((20 + SLURM_PROCID * 40))M /dev/zero | sort | gate private-gate'")
	w.climate = w.ann.Must("PRIVATE=private-variable sbatch --parsable -J climate -N2 -w n[1-2] -c8 --mem=200M " +
		"-t 2:00:00 -o private.out private.sh private-argument")
	w.ann.Submit("-J train --gres=gpu:1 --mem=1G -t 5:00:00" + forever)
	w.bob.Submit("-J assemble -w n3 --mem=15500M -t 45" + forever)
	w.lost = w.ann.Submit("-J lost -t 1 -w gpu1 -D /private-directory --wrap private-command")
	w.root.Reaches(w.lost, "FAILED")
	w.sweep = w.bob.Submit(`-J sweep -t 30 -w gpu1 --array=1-40%2 -o /dev/null --wrap '` +
		`[ $SLURM_ARRAY_TASK_ID = 3 ] && exit 9; [ $SLURM_ARRAY_TASK_ID -lt 5 ] || sleep 1000'`)
	w.wide = w.bob.Submit("-J ocean -N3 --exclusive -t 3:00:00" + forever)
	w.browser = w.root.Browse()
	w.browser.Resize(1280, 800)
	w.root.Reaches(w.sweep+"_6", "RUNNING")
	w.root.Reaches(w.sweep+"_5", "RUNNING")
	return w
}

// run runs a subtest, which gets the lab as its own.
func (w webLab) run(t *testing.T, name string, test func(webLab, *testing.T)) {
	t.Run(name, func(t *testing.T) {
		w.root = w.root.In(t)
		w.ann = w.ann.In(t)
		w.bob = w.bob.In(t)
		w.browser.In(t)
		test(w, t)
	})
}

func TestWebPage(t *testing.T) {
	t.Parallel()
	w := startWebLab(t)
	w.run(t, "routes", webLab.testRoutes)
	w.run(t, "visitors", webLab.testVisitors)
	w.run(t, "front page", webLab.testFrontPage)
	w.run(t, "clicks", webLab.testClicks)
	w.run(t, "layout", webLab.testLayout)
	w.run(t, "guards", webLab.testGuards)
	w.run(t, "proxy", webLab.testProxy)
}

func (w webLab) testRoutes(*testing.T) {
	h := w.root
	h.Prints(webGet+"/healthz", "ok")
	h.Must("diff <(" + webGet + "/api/v1/nodes | jq .) <(skerry status --json | jq .nodes)")
	h.Must("diff <(" + webGet + "/api/v1/jobs/" + w.wide + " | jq .) <(skerry show --json " + w.wide + " | " +
		"jq 'del(.command, .submit_line, .work_dir, .stdout, .stderr)')")
	h.Prints(webGet+"/api/v1/jobs | jq -r '.[] | select(.id == "+w.wide+") | .name, .reason'", "ocean\nResources")
	h.Says(webGet+"/metrics", "skerry_has_leader 1\n", "skerry_running_jobs 5\n", `skerry_node_gpus{node="gpu1"} 2`,
		`skerry_user_waiting_jobs{user="bob",reason="Resources"} 1`)
	const counts = " | cut -d, -f1,2 | sort"
	h.Prints(webGet+"/usage.csv"+counts, h.Must("skerry usage --csv"+counts))
	for request, status := range map[string]string{
		"/api/v1/jobs/999":    "404",
		"/jobs/999":           "404",
		"/nodes/n9":           "404",
		"/jobs/x":             "400",
		"/jobs?state=x":       "400",
		"/jobs?since=x":       "400",
		"/usage.csv?by=group": "400",
		"/ -X POST":           "405",
	} {
		h.Refuses(webGet+request, status)
	}
}

func (w webLab) testVisitors(t *testing.T) {
	paths := []string{"/", "/jobs", "/jobs/", "/jobs?q=ann", "/nodes/gpu1", "/api/v1/jobs", "/api/v1/status"}
	for _, id := range []string{w.climate, w.lost} {
		w.root.Says("skerry show --json "+id, "private")
		paths = append(paths, "/jobs/"+id, "/api/v1/jobs/"+id, "/api/v1/jobs/"+id+"/why")
	}
	for _, path := range paths {
		if text := w.root.Must(webGet + path); strings.Contains(text, "private") {
			t.Errorf("%s shows what is private:\n%s", path, text)
		}
	}
	w.root.Says(webGet+"/jobs?q=private", "No job matches")
	w.root.Refuses(webGet+"/jobs?account=private-account", "403")
	w.root.Refuses(webGet+"/usage.csv?by=user,account", "403")
	w.root.Refuses(webGet+"/jobs/"+w.climate+"/output", "401")
	w.root.Refuses(webGet+"/jobs/"+w.climate+"/cancel -X POST", "401")
}

func TestAPrivatePageShowsVisitorsNothing(t *testing.T) {
	t.Parallel()
	testneed.Programs(t, "curl")
	const tables = "[web]\nlisten = \":7681\"\nsign_in = true\npublic = false"
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1), Tables: tables, Unstarted: true})
	h := c.Host("n1")
	h.NameUsers("ann")
	c.StartDaemons()
	ann := h.As(4001)
	id := ann.Submit("-H -J unseen --wrap true")
	session := signIn(ann)
	for _, path := range []string{
		"/", "/jobs", "/jobs/" + id, "/nodes/n1", "/usage", "/usage.csv", "/metrics", "/api/v1/jobs",
		"/api/v1/jobs/" + id, "/api/v1/jobs/" + id + "/why", "/api/v1/nodes", "/api/v1/status",
	} {
		h.Refuses(webGet+path, "401")
		ann.Must(webGet + path + session)
	}
	text := h.Must("curl -s " + webAddress + "/{,jobs,sign-in,nowhere,healthz}")
	for _, secret := range []string{c.Name, "n1", "unseen"} {
		if strings.Contains(text, secret) {
			t.Errorf("a visitor is told of %s:\n%s", secret, text)
		}
	}
	ann.Says("curl -s http://"+h.Address+":7681/api/v1/jobs"+session, "refused over plain HTTP")
	h.Refuses("skerry web", "root gets no token")
}

func TestTheSandboxServesThePage(t *testing.T) {
	t.Parallel()
	testneed.Programs(t, "curl")
	c := lab.Start(t, lab.Options{Hosts: []string{"laptop"}, Unstarted: true})
	h := c.Host("laptop").As(4001)
	c.Write("work/try.sh", `#!/bin/bash -e
		id=$(sbatch -W --parsable -J tried --wrap 'echo said-$((6 * 7))')
		link=$(skerry web)
		page=${link%/sign-in#*}
		session=$(curl -sSf -X POST -H "Authorization: Bearer ${link#*#}" $page/sign-in)
		curl -sSf -H "Authorization: Bearer $session" $page/jobs/$id
		skerry status`)
	h.Says("skerry sandbox --nodes 2 --web 127.0.0.1:0 ./try.sh 2>&1 | tee said",
		"the web page and the REST routes are at http://127.0.0.1:", "tried", "said-42")
	h.Prints("grep -c 'serves no web page' said || true", "0")
	h.Refuses("skerry sandbox --web 7681 true", "--web takes HOST:PORT")
	h.Refuses("skerry sandbox --nodes 1 skerry web", "serves no web page")
}

func TestThePageIsOffUnlessAskedForAndCannotStopTheDaemon(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	h := c.Host("n1")
	h.Prints("ss -Hltn | wc -l", "0")
	c.Signal("n1", syscall.SIGTERM)
	c.Configure(lab.Options{Tables: "[web]\nlisten = \"10.77.9.9:7681\""})
	c.StartDaemon("n1")
	h.Becomes("skerry status | grep -c 'n1 serves no web page.*10.77.9.9'", "1")
	h.Must("srun true")
}
