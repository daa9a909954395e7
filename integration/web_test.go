package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

const webTables = `
[[nodes]]
names = "gpu[1-2]"
gpus = ["a100:/dev/full", "a100:/dev/random"]
[islands]
east = "n[1-4]"
west = "gpu[1-2]"
[web]
listen = "127.0.0.1:7681"`

// screenshot keeps a picture in the directory $SKERRY_SCREENSHOTS, if that is set. The README's comes from here.
func screenshot(t *testing.T, b *lab.Browser, name string) {
	if dir := os.Getenv("SKERRY_SCREENSHOTS"); dir != "" {
		var picture struct{ Data []byte }
		b.Call("Page.captureScreenshot", "{}", &picture)
		if err := os.WriteFile(filepath.Join(dir, name+".png"), picture.Data, 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestWebPage(t *testing.T) {
	t.Parallel()
	testneed.Programs(t, "curl", "jq")
	c := lab.Start(t, lab.Options{Hosts: append(lab.Names(4), "gpu1", "gpu2"), Tables: webTables})
	h := c.Host("n2")
	ann := c.Host("n1").As(4001)
	bob := c.Host("n3").As(4002)
	const get = "curl -sSf 127.0.0.1:7681"
	c.Write("work/private.sh", "#!/bin/sh\necho private-output\nsrun -J prepare true private-argument\n"+
		"srun -J solve sh -c 'head -c $((20 + SLURM_PROCID * 40))M /dev/zero | sort | gate private-gate'")
	climate := ann.Must("PRIVATE=private-variable sbatch --parsable -J climate -N2 -c8 --mem=200M -t 2:00:00 " +
		"-o private.out private.sh private-argument")
	ann.Submit("-J train --gres=gpu:2 -c4 -t 5:00:00" + forever)
	bob.Submit("-J align -w n3 -c2 --array=1-3 -t 45" + forever)
	bob.Submit("-J notebook --gres=gpu:1 -c1" + forever)
	wide := bob.Submit("-J ocean -N4 --exclusive -t 3:00:00" + forever)
	lost := ann.Submit("-J lost -t 1 -w gpu2 -D /private-directory --wrap private-command")
	h.Reaches(lost, "FAILED")
	h.Becomes(get+"/api/v1/jobs/"+climate+" | jq '[.shares[].samples | length] | min >= 3'", "true")

	t.Run("routes", func(t *testing.T) {
		h := h.In(t)
		h.Prints(get+"/healthz", "ok")
		h.Must("diff <(" + get + "/api/v1/nodes | jq .) <(skerry status --json | jq .nodes)")
		h.Must("diff <(" + get + "/api/v1/jobs/" + wide + " | jq .) <(skerry show --json " + wide + " | " +
			"jq 'del(.command, .submit_line, .work_dir, .stdout, .stderr)')")
		h.Prints(get+"/api/v1/jobs | jq -r '.[] | select(.id == "+wide+") | .name, .reason'", "ocean\nResources")
		h.Says(get+"/metrics", "skerry_has_leader 1\n", "skerry_running_jobs 6\n", `skerry_node_gpus{node="gpu1"} 2`,
			`skerry_user_waiting_jobs{user="4002",reason="Resources"} 1`)
		for request, status := range map[string]string{
			"/api/v1/jobs/999": "404",
			"/jobs/x":          "400",
			"/ -X POST":        "405",
		} {
			h.Refuses(get+request, status)
		}
		paths := []string{"/", "/metrics", "/api/v1/jobs", "/api/v1/status"}
		for _, id := range []string{climate, lost} {
			h.Says("skerry show --json "+id, "private")
			paths = append(paths, "/jobs/"+id, "/api/v1/jobs/"+id, "/api/v1/jobs/"+id+"/why")
		}
		for _, path := range paths {
			if text := h.Must(get + path); strings.Contains(text, "private") {
				t.Errorf("%s shows what is private:\n%s", path, text)
			}
		}
	})

	b := h.Browse()
	b.Call("Emulation.setDeviceMetricsOverride",
		`{"width": 1100, "height": 850, "deviceScaleFactor": 1, "mobile": false}`, nil)
	b.Call("Page.navigate", `{"url": "http://127.0.0.1:7681/"}`, nil)
	const all = "[...document.querySelectorAll(%q)].map(e => e.innerText.split(/\\s+/).join(' ')).join('|')"
	b.Shows(fmt.Sprintf(all, ".island h2"), "Island east|Island west")
	b.Shows(fmt.Sprintf(all, ".node.shade4 b"), "n1|n2")
	b.Shows(fmt.Sprintf(all, ".gpus"), "1 a100 free GPU on gpu2")
	b.Shows("document.querySelectorAll('rect').length + ' ' + document.querySelectorAll('rect.planned').length", "7 1")
	b.Shows("document.querySelector('#queue tr:last-child').innerText.includes('Resources')", "true")
	for _, theme := range [][2]string{{"dark", "rgb(17, 21, 27)"}, {"light", "rgb(245, 246, 248)"}} {
		b.Call("Emulation.setEmulatedMedia",
			fmt.Sprintf(`{"features": [{"name": "prefers-color-scheme", "value": %q}]}`, theme[0]), nil)
		b.Shows("getComputedStyle(document.body).backgroundColor", theme[1])
		screenshot(t, b, "cluster-"+theme[0])
	}

	const name = `<img src=x onerror="document.title=1"><b>`
	bob.Submit("--hold --array=1-9%2 -J '" + name + "' --wrap true")
	b.Shows("document.querySelector('#queue tr:last-child .name').innerText", name)
	b.Shows("document.images.length", "0")
	b.Shows("performance.getEntriesByType('resource').every(r => r.name.startsWith(location.origin))", "true")
	b.Call("Runtime.evaluate", `{"expression": "document.querySelector('#queue tr:last-child a').click()"}`, nil)
	b.Shows("document.querySelector('h1').innerText.split(' · ')[1]", name)

	b.Call("Page.navigate", `{"url": "http://127.0.0.1:7681/jobs/`+climate+`"}`, nil)
	b.Shows(fmt.Sprintf(all, "#steps .name"), "batch|prepare|solve")
	b.Shows("document.querySelectorAll('polyline').length", "4")
	b.Shows("[...document.querySelectorAll('.limit + text')].map(e => e.textContent)", "limit 200M,limit 8")
	screenshot(t, b, "job")
	c.Signal("n2", syscall.SIGKILL)
	b.Shows("document.getElementById('stale').hidden", "false")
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
