package integration

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

// restScript is the command `rest METHOD PATH [BODY]`. It prints the answer, with its status as one more field.
const restScript = `#!/bin/sh
curl -sS -X "$1" -H "X-SLURM-USER-TOKEN: $(cat "token.$(id -u)")" ${3:+--data-binary "$3"} \
	-w '{"status": %{http_code}}' "${REST_HOST:-127.0.0.1}:7681/$2" | jq -s add
`

func TestRESTActsAsItsUserAndOutlastsALeader(t *testing.T) {
	t.Parallel()
	testneed.Programs(t, "curl", "jq")
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), Tables: "[web]\nlisten = \"0.0.0.0:7681\"\nsign_in = true"})
	c.Write("bin/rest", restScript)
	leader := c.AwaitLeader("n1", 3).Leader
	door := c.Other(leader)
	// A token needs an account, and every system has these two.
	owner := c.Host(door).As(65534)
	other := c.Host(door).As(1)
	for _, user := range []*lab.Host{owner, other} {
		user.Must(`scontrol token | cut -d= -f2 >"token.$(id -u)"`)
	}
	const v41 = " slurm/v0.0.41/"
	submit := func(script, more string) string {
		const body = `{"job": {"script": "#!/bin/sh\n%s", "current_working_directory": %q, "argv": ["s", "private"],
			"environment": ["PATH=/usr/bin:/bin", "KEY=private"], "required_nodes": [%q] %s}}`
		described := fmt.Sprintf(body, script, c.Path("work"), door, more)
		return owner.Must("rest POST" + v41 + "job/submit '" + described + "' | jq -e .job_id")
	}

	first := submit(`id -u; umask; echo $1; env | grep -vE \"^(SLURM|SKERRY)\" | cut -d= -f1 | sort | xargs`, "")
	owner.Reaches(first, "COMPLETED")
	got := strings.Fields(c.Read("work/slurm-" + first + ".out"))
	if want := "65534 0022 private ENVIRONMENT HOSTNAME KEY PATH PWD TMPDIR"; strings.Join(got, " ") != want {
		t.Errorf("the job printed %q, want %q", got, want)
	}
	owner.Prints("rest GET slurmdb/v0.0.41/job/"+first+" | jq -r '.jobs[].state.current[0]'", "COMPLETED")

	held := submit("sleep 600", `, "hold": true`)
	const stable = " | jq 'del(.meta, .last_update, .status, .jobs[]?.last_sched_evaluation, " +
		".nodes[]?.cpu_load, .nodes[]?.free_mem)'"
	for path, command := range map[string]string{
		v41 + "job/" + held:     "squeue --json -j " + held,
		v41 + "nodes":           "scontrol --json show node",
		v41 + "partitions":      "scontrol --json show partition",
		" slurmdb/v0.0.41/jobs": "sacct --json -a",
	} {
		other.Must("diff <(rest GET" + path + stable + ") <(" + command + stable + ")")
	}

	// Another user reads and changes no more than on the socket.
	commandSteps := owner.Submit("-w " + door + " --wrap 'srun true private; srun gate private'")
	owner.ComesToSay("scontrol --json show step "+commandSteps, "gate private")
	reads := "rest GET" + v41 + "jobs; rest GET slurmdb/v0.0.41/jobs; squeue --json -t all; squeue --json -s; " +
		"sacct --json -a; scontrol --json show job"
	owner.Says(reads, `"s private"`, "true private")
	other.Prints("{ "+reads+"; } | grep -c private || true", "0")
	other.Prints("rest DELETE"+v41+"job/"+held+" | jq .status", "403")
	other.Prints("rest POST"+v41+"job/"+held+` '{"comment": "x"}' | jq .status`, "403")
	owner.Prints("rest POST"+v41+"job/"+held+` '{"nice": -5}' | jq .status`, "403")
	c.Host(leader).As(1).Says("REST_HOST="+door+" rest GET"+v41+"ping", `"status": 403`, "plain HTTP")
	other.Says(`echo damaged >"token.$(id -u)"; rest GET`+v41+"ping", `"status": 401`)

	c.Crash(leader)
	owner.Prints("rest POST"+v41+"job/"+held+` '{"comment": "later", "hold": false}' | jq .status`, "200")
	owner.Becomes("rest GET"+v41+"job/"+held+" | jq -c '.jobs[] | [.comment, .job_state]'", `["later",["RUNNING"]]`)
	owner.Prints("rest GET"+v41+"diag | jq -c '.statistics | [.jobs_submitted, .jobs_started]'", "[0,1]")
	owner.Prints("rest DELETE"+v41+"job/"+held+" | jq .status", "200")
	owner.Reaches(held, "CANCELLED")

	checkTransportsOfREST(t, c, owner, leader)
}

// checkTransportsOfREST starts a stopped node with one [web] table after another, and calls it from the user's host.
func checkTransportsOfREST(t *testing.T, c *lab.Cluster, user *lab.Host, node string) {
	restartWith := func(web string) {
		c.Configure(lab.Options{Tables: "[web]\nlisten = \"0.0.0.0:7681\"\n" + web})
		c.Reboot(node)
	}
	status := func(scheme string) string {
		return `curl -s -o /dev/null -w '%{http_code}' --cacert ../etc/web.crt ` +
			`-H "Authorization: Bearer $(cat "token.$(id -u)")" ` + scheme + "://" + node + ":7681/slurm/v0.0.41/jobs"
	}
	restartWith("allow_plain_http = true")
	user.Becomes(status("http"), "404")
	restartWith("sign_in = true\nallow_plain_http = true")
	user.Becomes(status("http"), "200")

	// Without its certificate the node runs jobs, and does not fall back to plain HTTP.
	const withTLS = "sign_in = true\ntls_cert = %q\ntls_key = %q"
	restartWith(fmt.Sprintf(withTLS, c.Path("etc/web.crt"), c.Path("etc/web.key")))
	c.Host(node).ComesToSay("skerry status || true", node+" serves no web page", "web.crt: no such file")
	user.Prints(status("http")+" || true", "000")
	writeCertificate(t, c, node)
	user.Becomes(status("https"), "200")
	user.Prints(status("http"), "400")
	writeCertificate(t, c, node) // A renewed one needs no restart.
	user.Prints(status("https"), "200")

	page := "https://" + node + ":7681"
	_, link, _ := strings.Cut(user.Must("skerry web --address "+page), "#")
	get := "curl -sSf --cacert ../etc/web.crt " + page
	session := user.Must(get + "/sign-in -X POST" + bearing(link))
	user.Says(get+"/jobs"+bearing(session), "Sign out")
}

// writeCertificate writes etc/web.crt, which is signed with its own key, and etc/web.key.
func writeCertificate(t *testing.T, c *lab.Cluster, host string) {
	public, private, errGenerate := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: host},
		DNSNames: []string{host},
		NotAfter: time.Now().Add(time.Hour),
	}
	certificate, errSign := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, errEncode := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(errGenerate, errSign, errEncode); err != nil {
		t.Fatal(err)
	}
	c.Write("etc/web.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	c.Write("etc/web.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))
}
