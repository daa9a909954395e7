package document

import (
	"encoding/json"
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"skerry/cli/slurm/format"
	"skerry/cli/slurm/slurmtest"
	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
)

// servePages answers each call with the next series of pages. It hangs up before the end of all series but the last.
func servePages(t *testing.T, series ...[]api.JobList) api.Client {
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		for i, pages := range series {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			// The client reports what it did not get.
			_ = wire.Read(conn, api.MaxRequest, new(api.Request))
			for p, page := range pages {
				isLast := i == len(series)-1 && p == len(pages)-1
				_ = wire.Write(conn, api.Response{Body: wire.Marshal(page), More: !isLast})
			}
			_ = conn.Close()
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	return api.Client{Socket: socket}
}

func pageOf(ids ...job.ID) api.JobList {
	var page api.JobList
	for _, id := range ids {
		page.Jobs = append(page.Jobs, &job.Job{ID: id, State: job.Pending})
	}
	return page
}

func TestAListThatIsCutShortGoesOnFromItsLastJob(t *testing.T) {
	inv := slurmtest.Unreachable(t).Invocation(t, "squeue", "")
	inv.Client = servePages(t, []api.JobList{pageOf(1, 2)}, []api.JobList{pageOf(2, 3), pageOf(4)})
	var out strings.Builder
	if err := (Queue{}).States(inv, NewWriter(&out, Meta{})); err != nil {
		t.Fatal(err)
	}
	var got struct {
		Jobs []struct {
			ID string `json:"job_id"`
		}
	}
	if err := json.Unmarshal([]byte(out.String()), &got); err != nil {
		t.Fatal(err)
	}
	ids := ""
	for _, j := range got.Jobs {
		ids += j.ID
	}
	slurmtest.Equal(t, "ids", ids, "1234")
}

func TestAListThatCannotGoOnIsNoJSON(t *testing.T) {
	inv := slurmtest.Unreachable(t).Invocation(t, "squeue", "")
	cut := []api.JobList{pageOf(1)}
	inv.Client = servePages(t, cut, cut, cut, cut, cut)
	var out strings.Builder
	err := Queue{}.States(inv, NewWriter(&out, Meta{}))
	if !api.Is(err, api.Unreachable) || out.Len() == 0 || json.Valid([]byte(out.String())) {
		t.Errorf("%v after %s", err, out.String())
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const name = "\"\x1b[2J\u009b\u202e\n</b>"
	var out strings.Builder
	if err := NewWriter(&out, Meta{}).Write(Object{"name": name + "\xff"}); err != nil {
		t.Fatal(err)
	}
	if flat := strings.ReplaceAll(out.String(), "\n", ""); job.Printable(flat) != flat {
		t.Errorf("a terminal would act on %q", flat)
	}
	var got struct{ Name string }
	if err := json.Unmarshal([]byte(out.String()), &got); err != nil {
		t.Fatal(err)
	}
	slurmtest.Equal(t, "name", got.Name, name+"\ufffd")
}

func TestTheEncoderWritesWhatTheStandardOneDoes(t *testing.T) {
	d := slurmtest.Unreachable(t)
	formatter := &format.Formatter{Now: slurmtest.Noon, LoadCluster: func() *api.ClusterView { return &d.Cluster }}
	for _, j := range d.Jobs {
		j.Request.Comment = "a \"b\" \\ <c> é \x7f"
		described := describeJob(formatter.Row(j), &nodeIndex{})
		want, _ := json.MarshalIndent(described, "", indent)
		var e encoder
		e.object(described)
		slurmtest.Equal(t, j.Label(), string(e.text), string(job.PrintableJSON(want)))
	}
}

func TestCoresAreCountedWithinTheirSocket(t *testing.T) {
	encoded, _ := json.Marshal(describeSockets(&api.Node{CPUs: 8, Cores: 4, Sockets: 2}, []int{2, 3, 4}))
	const want = `[{"cores":[{"index":0,"status":["UNALLOCATED"]},{"index":1,"status":["ALLOCATED"]}],"index":0},` +
		`{"cores":[{"index":0,"status":["ALLOCATED"]},{"index":1,"status":["UNALLOCATED"]}],"index":1}]`
	slurmtest.Equal(t, "sockets", string(encoded), want)
}

func BenchmarkJob(b *testing.B) {
	d := slurmtest.Unreachable(b)
	formatter := &format.Formatter{Now: slurmtest.Noon, LoadCluster: func() *api.ClusterView { return &d.Cluster }}
	list := NewWriter(io.Discard, Meta{}).List("jobs")
	for b.Loop() {
		if err := list.Add(describeJob(formatter.Row(d.Jobs[4]), &nodeIndex{})); err != nil {
			b.Fatal(err)
		}
	}
}
