//go:build long

package integration

import (
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

func TestAShellIsWarnedBeforeItsTimeLimit(t *testing.T) {
	t.Parallel()
	h := lab.Start(t, lab.Options{Hosts: lab.Names(1)}).Host("n1").As(nobody)
	s := openScreen(t, h)
	s.typeAndExpect(inShell+"-t1"+thenStatus, "job 1 ends in 0:", "TimeLimit=+60")
	s.typeAndExpect("", "job 1 ends in 0:", "time limit of", "status=1")
	h.Reaches("1", "TIMEOUT")
}

func TestAShellOutlivesAnUpgradeAndAnOldNodeIsNamed(t *testing.T) {
	t.Parallel()
	n := startOnTheLastRelease(t)
	s := openScreen(t, n.Host)
	old := n.Submit("-w n2 --wrap 'srun sh -c \"touch began; gate go; echo all of it\"'")
	n.Must("gate began")
	s.typeAndExpect(n.current+" shell -w n2"+thenStatus, "on n2 under an older release", "status=1")
	n.Refuses(n.current+" forward "+old+" 8888", "on n2 under an older release")
	n.Refuses(n.current+" sattach "+old+".0", "upgrade")

	n.switchTo(n.later, syscall.SIGTERM)
	n.ComesToSay(n.current+" forward "+old+" 8888", "on n2 under an older release")
	n.Refuses(n.current+" sattach "+old+".0", "a release without sattach")
	n.Must("touch go")
	n.Becomes("cat slurm-"+old+".out", "all of it")

	s.typeAndExpect("PS1=$HOSTNAME-job SHELL=/bin/sh "+n.current+" shell -w n2"+thenStatus, "n2-job")
	s.typeAndExpect("kept=42; echo kept=$((kept+1))\n", "kept=43")
	s.typeAndExpect(detachKey, "status=0")
	n.Must("rm " + n.later)
	n.switchTo(n.current, syscall.SIGTERM)
	s.typeAndExpect(n.current+" attach"+thenStatus, "kept=43")
	s.typeAndExpect("exit $kept\n", "status=42")
}

// runCell runs a line of Python in a new kernel, over a WebSocket as a browser would.
const runCell = `import asyncio, json, sys
from tornado import httpclient, websocket
async def main(address):
    token = {"Authorization": "token secret"}
    made = await httpclient.AsyncHTTPClient().fetch(address + "/api/kernels", method="POST", body="", headers=token)
    url = address.replace("http", "ws") + "/api/kernels/%s/channels" % json.loads(made.body)["id"]
    socket = await websocket.websocket_connect(httpclient.HTTPRequest(url, headers=token, request_timeout=80))
    code = "import os; print(os.uname().nodename, os.environ['SLURM_JOB_NAME'])"
    header = {"msg_id": "1", "session": "1", "msg_type": "execute_request", "version": "5.3"}
    socket.write_message(json.dumps({"channel": "shell", "header": header, "parent_header": {}, "metadata": {},
                                     "content": {"code": code, "silent": False}}))
    while (reply := json.loads(await socket.read_message()))["msg_type"] != "stream":
        pass
    print(reply["content"]["text"], end="")
asyncio.run(main(sys.argv[1]))
`

func TestJupyterIsReachedAsTheManualSays(t *testing.T) {
	t.Parallel()
	testneed.Programs(t, "jupyter", "jupyter-server", "curl")
	c := startWithLogins(t, func(*lab.Cluster) {})
	c.Write("work/cell.py", runCell)
	ann := c.Host("n1").As(annUID)
	start, forward, _ := strings.Cut(recipe(t, "interactive.md", "sh", "jupyter server"), "\n")
	start = strings.Replace(start, "-J", "-w n2 -J", 1)
	ann.Must("PATH=" + c.Path("bin") + ":/usr/bin:/bin JUPYTER_TOKEN=secret " + start)
	s := openScreen(t, ann)
	s.typeAndExpect(strings.TrimSpace(forward)+thenStatus, "http://127.0.0.1:8888")
	ann.ComesToSay("curl -s 'localhost:8888/api/status?token=secret'", `"kernels": 0`)
	ann.Prints("/usr/bin/python3 cell.py http://127.0.0.1:8888", "n2 lab")
	openScreen(t, ann).typeAndExpect("skerry attach lab\n", "is running at")
	ann.Must("scancel -n lab")
	s.typeAndExpect("", "was cancelled", "status=0")
}

func TestEachCommandReachesAJobInAnImage(t *testing.T) {
	t.Parallel()
	apptainer := installApptainer(t)
	c := startWithLogins(t, func(c *lab.Cluster) {
		c.Host("n1").Must(makeRoot + "; ln -s " + apptainer + " ../bin")
	})
	c.Write("bin/serve", serveScript)
	writeSSHConfig(c, "config", recipe(t, "interactive.md", "sshconfig", "ProxyCommand skerry"))
	ann := c.Host("n1").As(annUID)
	ann.Must("mkdir -m 700 .ssh; ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519")
	// The node's own programs stand in for those of an image that has perl and OpenSSH.
	ann.Must(`FROM=script skerry shell --detach -J box -w n2 --container-image=./root --container-workdir=$PWD \
		--container-mounts=$(ls -d /usr /lib* | paste -sd,),$PWD,../bin/serve:/serve \
		sh -c 'echo v$(cat /version); /serve 8000'`)
	openScreen(t, ann).typeAndExpect("skerry attach\n", "v0")
	openScreen(t, ann).typeAndExpect("gate listening.8000; skerry forward box 8000\n", "http://")
	ann.Prints("curl -s 127.0.0.1:8000", "n2")
	c.Host("n2").Prints("ls -d /tmp/skerry."+c.Name+".*/.[a-z]*/step_*/ | xargs -n1 basename", "step_batch")
	ann.Says("ssh -F config -tt box.skerry 'echo v$(cat /version) $SLURM_JOB_NAME $FROM' </dev/null", "v0 box script")
	ann.Must("scancel -n box")
}
