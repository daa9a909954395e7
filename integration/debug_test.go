package integration

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
)

// debugArchive is the files of an archive of `skerry debug`, by their paths beneath its one directory.
// Profiles are unpacked too.
type debugArchive map[string]string

// saveDebugArchive runs `skerry debug`, and also returns its warnings.
func saveDebugArchive(t *testing.T, c *lab.Cluster, h *lab.Host, options string) (debugArchive, string) {
	t.Helper()
	result := h.Run("rm -f debug.tar.gz; skerry debug --seconds 1 " + options + " debug.tar.gz")
	if result.Status != 0 {
		t.Fatal(result)
	}
	h.Prints("stat -c %a debug.tar.gz", "600")
	archive := debugArchive{}
	files := tar.NewReader(strings.NewReader(gunzip(t, c.Read("work/debug.tar.gz"))))
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return archive, result.Stderr
		}
		var content bytes.Buffer
		if err == nil {
			_, err = content.ReadFrom(files)
		}
		if err != nil {
			t.Fatal(err)
		}
		_, name, _ := strings.Cut(header.Name, "/")
		archive[name] = content.String()
		if strings.HasSuffix(name, ".pprof") {
			archive[name] = gunzip(t, archive[name])
		}
	}
}

func gunzip(t *testing.T, packed string) string {
	t.Helper()
	reader, err := gzip.NewReader(strings.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	content, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// has requires a file with each of the phrases.
func (a debugArchive) has(t *testing.T, name string, phrases ...string) {
	t.Helper()
	content, found := a[name]
	if !found {
		t.Errorf("the archive has no %s; %s", name, a["missing.txt"])
		return
	}
	for _, phrase := range phrases {
		if !strings.Contains(content, phrase) {
			t.Errorf("%s lacks %q:\n%.3000s", name, phrase, content)
		}
	}
}

// lacks requires that no file has any of the phrases.
func (a debugArchive) lacks(t *testing.T, phrases ...string) {
	t.Helper()
	for name, content := range a {
		for _, phrase := range phrases {
			if at := strings.Index(content, phrase); at >= 0 {
				t.Errorf("%s has %q, after %q", name, phrase, content[max(0, at-200):at])
			}
		}
	}
}

// formsOfSecret returns the secret of a config file as text, as bytes and in hex.
func formsOfSecret(t *testing.T, config string) []string {
	t.Helper()
	text := regexp.MustCompile(`secret *= *"(.*)"`).FindStringSubmatch(config)[1]
	raw, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		t.Fatal(err)
	}
	return []string{strings.TrimRight(text, "="), string(raw), hex.EncodeToString(raw)}
}

func TestDebugSavesWhatItCanAsTheClusterBreaks(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), Unstarted: true})
	for _, name := range lab.Names(3) {
		c.StartDaemon(name, "--log-level", "debug")
	}
	c.AwaitIdle()
	first := c.AwaitLeader("n1", 3).Leader
	h := c.Host(first)

	// A password gets into the config file, the log and the status in each of the ways that there are.
	c.Configure(lab.Options{
		Top: `mail_command = "sh -c 'echo refused hunter2; exit 1'"`,
		Nodes: `health_command = "if test -e ` + c.Path("work/sick") + `; then echo hunter2; exit 1; fi"
			health_interval = "1s"`,
	})
	config := c.Read("etc/skerry.toml")
	secrets := append(formsOfSecret(t, config), "hunter2")
	c.Write("etc/skerry.toml", "port = \""+secrets[0]+"\"\n"+config)
	c.Signal(first, syscall.SIGHUP)
	c.AwaitLog(first, "was not reloaded")
	c.Write("etc/skerry.toml", config+"# secret = '"+secrets[0]+"='\n")
	c.Signal(first, syscall.SIGHUP)
	c.AwaitLog(first, "key=mail_command")
	id := h.Submit("-w " + first + " --mail-type=END --wrap 'exit 3 # hunter2'")
	c.AwaitLog(first, "refused hunter2")
	c.AwaitLog(first, `msg="job ended" job=`+id)
	h.Must("touch sick")
	h.ComesToSay("skerry status", "hunter2")

	archive, warnings := saveDebugArchive(t, c, h, "")
	if warnings != "" || archive["missing.txt"] != "" {
		t.Errorf("a sound cluster's archive is not whole: %s", warnings)
	}
	archive.lacks(t, secrets...)
	archive.has(t, "daemon.log", "this node leads", "level=DEBUG msg=call op=submit uid=0",
		`msg="job started" job=`+id+" user=root nodes="+first+"\n",
		`msg="job ended" job=`+id+" user=root nodes="+first+" state=FAILED exit=3:0\n")
	archive.has(t, "daemon-warnings.log", "a mail was not sent")
	archive.has(t, "config.txt", "secret = (hidden)", "mail_command = [(hidden)]", "cluster = "+c.Name)
	archive.has(t, "settings.txt", "health_command = (hidden)")
	archive.has(t, "status.txt", "the health command failed")
	archive.has(t, "status.json", `"leader": "`+first+`"`)
	archive.has(t, "membership.json", `"self": "`+first+`"`)
	archive.has(t, "version.txt", "kernel: ")
	archive.has(t, "supervisors/supervisor.log")
	archive.has(t, "profiles/stacks.txt", "node.Serve(...)")
	for _, kind := range []string{"cpu", "heap", "allocs", "goroutine", "block", "mutex", "threadcreate"} {
		archive.has(t, "profiles/"+kind+".pprof")
	}
	h.Refuses("skerry debug debug.tar.gz", "exists, and is not replaced")
	h.Must("rm sick")

	// The next leader logs the jobs from then on.
	c.Signal(first, syscall.SIGKILL)
	second := c.AwaitLeader(c.Other(first), 3, first).Leader
	id = c.Host(second).Submit("-w " + second + " --wrap true")
	c.AwaitLog(second, `msg="job ended" job=`+id)
	archive, _ = saveDebugArchive(t, c, c.Host(second), "")
	archive.lacks(t, append(secrets, "This archive lacks")...)
	archive.has(t, "daemon.log", "state=COMPLETED exit=0:0")
	archive.has(t, "status.json", `"leader": "`+second+`"`)

	ownPaths := func(name string) string { return "--config ../etc/skerry.toml --state ../state/" + name }
	lacksPart := func(h *lab.Host, options string, phrases ...string) debugArchive {
		t.Helper()
		archive, warnings := saveDebugArchive(t, c, h, options)
		archive["the warnings"] = warnings
		archive.has(t, "the warnings", phrases...)
		archive.has(t, "missing.txt", phrases...)
		archive.has(t, "config.txt", "secret = (hidden)")
		archive.lacks(t, secrets...)
		return archive
	}
	archive = lacksPart(h, ownPaths(first), "the daemon's log", "no daemon runs")
	archive.has(t, "supervisors/supervisor.log")

	c.Signal(second, syscall.SIGSTOP)
	archive = lacksPart(c.Host(second), ownPaths(second), "the daemon's log", "cpu.pprof", "stopped or hung")
	archive.has(t, "supervisors/supervisor.log")

	archive = lacksPart(c.Host(c.Other(first, second)), "", "no leader answers")
	archive.has(t, "status.json", `"can_commit": false`)
	archive.has(t, "daemon.log", "msg=serving")
	archive.has(t, "profiles/cpu.pprof")
}

func TestOnlyRootGetsProfilesAndTheLog(t *testing.T) {
	t.Parallel()
	const adminGroup = 5000
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1), Top: `admins = "5000"`})
	h := c.Host("n1")
	h.Says("skerry debug --profile cpu --seconds 1 cpu.pprof; skerry debug --profile heap heap.pprof", "go tool pprof")
	top := runTool(t, c.Path("work"), "go", "tool", "pprof", "-top", "heap.pprof")
	if !strings.Contains(top, "Type: inuse_space") {
		t.Errorf("pprof says:\n%s", top)
	}
	h.Refuses("skerry debug --profile hep", "the kinds are cpu, heap")
	h.Refuses("skerry debug --profile cpu --seconds 301", "1 to 300 seconds")

	admin := h.As(1001, adminGroup)
	admin.Says("skerry reload", "Nothing changed")
	refusedToAdmin := func() {
		t.Helper()
		admin.Refuses("skerry debug theirs", "only root")
		admin.Refuses("skerry debug --profile heap theirs", "only root")
		if _, err := os.Stat(c.Path("work/theirs")); err == nil {
			t.Error("a refusal left a file")
		}
	}
	refusedToAdmin()
	// The command now takes the admin for the daemon's user, so it is the daemon that refuses.
	h.Must("chown 1001 /run/skerry/skerry.sock")
	refusedToAdmin()
}

func TestCancellingAnArrayLogsFewLines(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	h := c.Host("n1")
	id := h.Submit("--array=1-50000 --wrap 'sleep 600'")
	c.AwaitLog("n1", `msg="job started" job=`+id+"_8 ")
	h.Must("scancel " + id)
	h.Becomes("squeue -h", "")
	c.AwaitLog("n1", "state=CANCELLED")
	log := c.Read("log/n1.log")
	if lines := strings.Count(log, `msg="job ended"`); lines > 9 || strings.Contains(log, "level=DEBUG") {
		t.Errorf("the log is:\n%.3000s", log)
	}
}
