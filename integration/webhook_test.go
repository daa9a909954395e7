package integration

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

const (
	plainHooks  = "http://127.0.0.1:8080/hooks/"
	secureHooks = "https://127.0.0.1:8443/hush-prefix/"
	chatTables  = "[web]\nlisten = '127.0.0.1:7681'\n[notify]\nwebhooks = ['" + plainHooks + "', '" + secureHooks + "']"
)

// chat is a service that every host reaches on its own loopback, with and without TLS.
type chat struct {
	mu    sync.Mutex
	posts map[string]string // The texts that it took are joined, by the last segment of their path.
	down  bool              // While it is set, paths that end in "flaky" fail.
}

// startChat must come before the daemons, which it has trust its certificate.
func startChat(t *testing.T, c *lab.Cluster) *chat {
	service := &chat{posts: map[string]string{}, down: true}
	for _, h := range c.Hosts() {
		plain := &httptest.Server{Listener: h.Listen("127.0.0.1:8080"), Config: &http.Server{Handler: service}}
		plain.Start()
		t.Cleanup(plain.Close)
		secure := &httptest.Server{Listener: h.Listen("127.0.0.1:8443"), Config: &http.Server{Handler: service}}
		secure.StartTLS()
		t.Cleanup(secure.Close)
		certificate := &pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}
		c.Write("etc/chat.pem", string(pem.EncodeToMemory(certificate)))
	}
	c.Env = append(c.Env, "SSL_CERT_FILE="+c.Path("etc/chat.pem"))
	return service
}

func (c *chat) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var document struct{ Text string }
	name := r.URL.Path[strings.LastIndexByte(r.URL.Path, '/')+1:]
	if json.NewDecoder(r.Body).Decode(&document) != nil || c.down && strings.HasSuffix(name, "flaky") {
		http.Error(w, "hush-answer", http.StatusServiceUnavailable)
		return
	}
	c.posts[name] += document.Text + "\n"
}

func (c *chat) mend() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.down = false
}

// gets waits until the posts to a path have all the phrases, and returns them.
func (c *chat) gets(t *testing.T, name string, phrases ...string) (posts string) {
	t.Helper()
	lab.Eventually(t, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		posts = c.posts[name]
		for _, phrase := range phrases {
			if !strings.Contains(posts, phrase) {
				return fmt.Errorf("the posts to %s lack %q:\n%s", name, phrase, posts)
			}
		}
		return nil
	})
	return posts
}

func TestBeingTold(t *testing.T) {
	t.Parallel()
	testneed.Programs(t, "curl")
	// The first jobs must stay known while the subtests wait for their turn among all parallel tests.
	top := "admins = '5000'\nkeep_ended = '1h'"
	options := lab.Options{Hosts: lab.Names(3), Top: top, Tables: chatTables, Unstarted: true}
	c := lab.Start(t, options)
	service := startChat(t, c)
	c.Write("bin/sendmail", "#!/bin/sh\ncd "+c.Path("work")+" && test -e mail-works && cat >>mail\n")
	c.StartDaemons()
	c.AwaitIdle()
	leader := c.AwaitLeader("n1", 3).Leader
	root := c.Host(c.Other(leader))
	ann := root.As(4001)

	// These fail until the leader has changed.
	flaky := ann.Submit("-w " + root.Name + " --mail-type=BEGIN,END --mail-user=" + secureHooks + "hush-flaky --wrap :")
	mailed := ann.Submit("-w " + root.Name + " --mail-type=END --wrap :")

	t.Run("before a failover", func(t *testing.T) {
		subtests(t, root, map[string]func(*testing.T, *lab.Host){
			"a failed job": func(t *testing.T, h *lab.Host) { testAFailedJobIsPosted(t, h, service) },
			"an array":     func(t *testing.T, h *lab.Host) { testAnArrayIsPostedOnce(t, h, service) },
			"other URLs":   func(t *testing.T, h *lab.Host) { testOnlyAllowedURLsAreTaken(t, h, service) },
			"last lines":   func(t *testing.T, h *lab.Host) { testLastLines(t, h, c.Host(leader).In(t)) },
		})
	})
	const failing = "the server answers 503 Service Unavailable"
	ann.ComesToSay("skerry why "+flaky, "A post to its webhook keeps failing, as "+failing)
	ann.ComesToSay("skerry why "+mailed, "A mail about it keeps failing, as sendmail failed")
	ann.ComesToSay("skerry status", "job "+flaky+", as "+failing, "cannot send mail")
	ann.Says("scontrol show job "+flaky, "MailUser="+secureHooks+"hush-flaky")
	requireURLsHidden(t, c, root, leader, flaky)

	// The old leader never returns, so nothing on its disk can help.
	c.Crash(leader)
	service.mend()
	root.Must("touch mail-works")
	posts := service.gets(t, "hush-flaky", "Job "+flaky+" ended: COMPLETED")
	if !strings.HasPrefix(posts, "["+c.Name+"] Job "+flaky+" began") || strings.Count(posts, "["+c.Name+"]") != 2 {
		t.Errorf("want one post of the start and then one of the end, got:\n%s", posts)
	}
	root.Becomes("grep -c '^Subject: .* Job "+mailed+" ' mail", "1")
	root.Becomes("{ skerry status || :; skerry why "+flaky+"; } | grep -c 'webhook\\|mail' || :", "0")
	root.Prints("grep -c hush mail || :", "0")
}

// requireURLsHidden looks at all that others can read of a job and of the settings.
func requireURLsHidden(t *testing.T, c *lab.Cluster, root *lab.Host, leader, id string) {
	oneMorePrefix := strings.Replace(chatTables, "']", "', 'https://hush.test']", 1)
	c.Configure(lab.Options{Top: "admins = '5000'", Tables: oneMorePrefix})
	views := strings.ReplaceAll(`scontrol show job; scontrol show config; squeue -t all -o %all; sacct -aP -o ALL
		skerry show ID; skerry show --json ID; skerry why --json ID; skerry status --json || :; skerry events --json
		for path in / /metrics /jobs/ID /api/v1/{status,jobs,jobs/ID,jobs/ID/why}; do
			curl -sSf 127.0.0.1:7681$path
		done`, "ID", id)
	reloaded := root.Must("skerry reload")
	if !strings.Contains(reloaded, "~ notify.webhooks") {
		t.Errorf("the reload says: %s", reloaded)
	}
	for who, text := range map[string]string{
		"a reload":     reloaded,
		"another user": root.As(4006).Must(views),
		"an admin":     root.As(4003, 5000).Must(views),
		"debug":        root.Must("skerry debug debug.tgz >&2; tar -xzOf debug.tgz"),
		"the log":      c.Read("log/" + leader + ".log"),
	} {
		if at := strings.Index(text, "hush"); at >= 0 {
			t.Errorf("%s has: %s", who, text[max(0, at-200):min(len(text), at+50)])
		}
	}
}

func testAFailedJobIsPosted(t *testing.T, h *lab.Host, service *chat) {
	bob := h.As(4002)
	bob.Must(`echo 'oops @channel <!here> ` + "```" + `' >words`)
	id := bob.Submit("-J @everyone --mail-user=" + strings.ToUpper(secureHooks[:5]) + secureHooks[5:] + "x/../failed" +
		" --wrap 'srun cat words >&2; exit 3 # private'")
	post := service.gets(t, "failed", "Job "+id+" ended: FAILED", "exited with status 3", "\n  oops ")
	for _, unwanted := range []string{"private", "cat words", "@everyone", "@channel", "<!here>"} {
		if strings.Contains(post, unwanted) || strings.Count(post, "```") != 2 {
			t.Errorf("the post has %q, or other than one code block:\n%s", unwanted, post)
		}
	}
}

func testAnArrayIsPostedOnce(t *testing.T, h *lab.Host, service *chat) {
	ann := h.As(4001) // Her other URL fails meanwhile.
	id := ann.Submit("-a 1-4 --mail-user=" + plainHooks + "array" +
		` --wrap 'echo "this is $SLURM_ARRAY_TASK_ID" >&2; [ $SLURM_ARRAY_TASK_ID != 3 ]'`)
	posts := service.gets(t, "array", "Array "+id+" ended: 3 COMPLETED, 1 FAILED", "\n  this is 3\n")
	if strings.Count(posts, "```") != 2 || strings.Contains(posts, "SLURM_ARRAY") {
		t.Errorf("want one post without commands, got:\n%s", posts)
	}
	ann.Says("skerry why "+id, "The error output of job "+id+"_3", "\n  this is 3")
}

func testOnlyAllowedURLsAreTaken(t *testing.T, h *lab.Host, service *chat) {
	eve := h.As(4004)
	const key = "`webhooks` under [notify]"
	id := eve.Submit("--hold --wrap :")
	for _, address := range []string{"http://127.0.0.1:8443/hooks/a", plainHooks + "../a", plainHooks + "a,eve"} {
		eve.Refuses("sbatch --mail-user="+address+" --wrap :", key)
		eve.Refuses("srun --mail-user="+address+" true", key)
		eve.Refuses("scontrol update JobId="+id+" MailUser="+address, key)
	}
	eve.Submit("-W --mail-type=NONE --mail-user=" + plainHooks + "updated --wrap :")
	eve.Must("scontrol update JobId=" + id + " MailUser=" + plainHooks + "updated; scontrol release " + id)
	if posts := service.gets(t, "updated", "Job "+id+" ended: COMPLETED"); strings.Count(posts, "```") != 2 {
		t.Errorf("want one post, got:\n%s", posts)
	}
}

// testLastLines runs its jobs on another node, whose /var/tmp is its own.
func testLastLines(t *testing.T, h, other *lab.Host) {
	ann := h.As(4005)
	submit := func(script string) string { return ann.Submit("-w " + other.Name + " -o /var/tmp/%j.out " + script) }
	id := submit(`-e /var/tmp/%j.err --wrap 'seq 100; seq 30 >&2; printf "10%%\r99%%\nbad\033[2J\n" >&2; exit 1'`)
	ann.Reaches(id, "FAILED")
	ann.Says("skerry why "+id, id+".err on "+other.Name+", ends with:\n  23\n", "\n  30\n  99%\n  bad\\x1b[2J")
	ann.Says("skerry why --json "+id, `"error_output"`, `"99%"`)
	ann.Prints("skerry logs -n 2 "+id+"; skerry logs -n0 "+id+"; skerry logs -fn1 "+id, "99\n100\n100")
	ann.Prints("skerry logs --err -n 3 "+id+" | sed -n 1p; skerry logs -n 500 "+id+" | wc -l", "30\n100")
	ann.Refuses("skerry logs -n -1 "+id, "a number of lines")
	h.As(4002).Refuses("skerry logs -n 1 "+id, "denied")
	for _, reader := range []*lab.Host{h, h.As(4002), h.As(4003, 5000)} {
		views := "skerry why ID; skerry why --json ID; curl -sSf 127.0.0.1:7681/{,api/v1/}jobs/ID{,/why} || :"
		if text := reader.Must(strings.ReplaceAll(views, "ID", id)); strings.Contains(text, "99%") {
			t.Errorf("another reader is shown:\n%s", text)
		}
	}

	errorFile := "/var/tmp/" + id + ".err"
	other.Must("echo private >/var/tmp/roots; chmod 600 /var/tmp/roots")
	for replace, want := range map[string]string{
		"ln -s /var/tmp/roots": "permission denied",
		"mkfifo":               "not a regular file",
	} {
		other.As(4005).Must("rm " + errorFile + "; " + replace + " " + errorFile)
		ann.Says("skerry why "+id, "exited with status 1", "cannot be read", want)
	}

	running := submit(`--wrap 'seq 5; touch counted; gate followed; echo 6'`)
	ann.Prints("gate counted; skerry logs -f -n 2 "+running+" | { read a; touch followed; echo $a; cat; }", "4\n5\n6")
}

func TestMailGoesOutBeforeAnUpgradeIsOver(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2), Unstarted: true})
	c.Write("bin/sendmail", "#!/bin/sh\ncat >>"+c.Path("work/mail")+"\n")
	for _, name := range lab.Names(2) {
		c.StartDaemonAs([]string{lab.Released(t)}, name)
	}
	c.AwaitIdle()
	leader := c.AwaitLeader("n1", 1).Leader
	h := c.Host(leader)
	h.Refuses("sbatch --mail-user="+plainHooks+"a --wrap :", "the newer skerry")
	c.Signal(leader, syscall.SIGTERM)
	c.StartDaemon(leader)
	id := h.Submit("-w " + c.Other(leader) + " --mail-type=END --wrap false")
	h.ComesToSay("cat mail", "Job "+id+" (wrap) ended: FAILED")
	h.Refuses("skerry logs -n 1 "+id, "upgrade skerry")
	h.Says("skerry why "+id, "exited with status 1")
}
