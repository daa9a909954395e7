//go:build long

package integration

import (
	"fmt"
	"os"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

// No package registry has the client, so $SKERRY_OPENAPI_SLURM names a checkout of github.com/ccmbioinfo/openapi-slurm.
// It needs a python3 with pydantic 2, urllib3 and dateutil.
func TestAGeneratedClientDrivesREST(t *testing.T) {
	t.Parallel()
	checkout := os.Getenv("SKERRY_OPENAPI_SLURM")
	if checkout == "" {
		testneed.Lacks(t, "$SKERRY_OPENAPI_SLURM")
	}
	const tables = "[licenses]\nsolver = 2\n[web]\nlisten = \"127.0.0.1:7681\"\nsign_in = true"
	h := lab.Start(t, lab.Options{Hosts: lab.Names(2), Tables: tables}).Host("n1")
	h.Must("scontrol create reservation StartTime=now+1hour Duration=60 Nodes=n2 Users=root")
	h.Prints("export $(scontrol token username=nobody); PYTHONPATH="+checkout+" python3 "+
		absolute(t, "clients/check_rest.py")+" http://127.0.0.1:7681", "all passed")
}

// The stalled clients have all of one user's turns, until the server gives up on them.
func TestClientsThatStopReadingHoldUpOnlyTheirUserAndNotForLong(t *testing.T) {
	t.Parallel()
	testneed.Programs(t, "curl")
	const tables = "[web]\nlisten = \"127.0.0.1:7681\"\nsign_in = true"
	h := lab.Start(t, lab.Options{Hosts: lab.Names(1), Tables: tables}).Host("n1")
	h.Submit("-H -a 1-1000000 --wrap true")
	get := func(user, options, path string) string {
		return "export $(scontrol token username=" + user + "); curl -fsS --oauth2-bearer $SLURM_JWT " + options +
			" 127.0.0.1:7681/slurm/v0.0.41/" + path
	}
	for i := range 4 {
		stall := fmt.Sprintf(" | { head -c 1 >stalled%d; gate done; }", i)
		h.Must("{ " + get("nobody", "", "jobs/state") + stall + "; } >/dev/null 2>&1 &")
	}
	h.Becomes("cat stalled? | wc -c", "4")
	h.Says(get("daemon", "", "ping"), `"UP"`)
	h.Refuses(get("nobody", "-m 1", "ping"), "timed out")
	h.Says(get("nobody", "", "ping"), `"UP"`)
	h.Must("touch done")
}
