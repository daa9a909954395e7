package home

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"skerry/job"
)

const example Home = "/box/.skerry-sandbox-abc"

func TestTheEnvironmentHidesAnOuterJobAndKeepsPreferences(t *testing.T) {
	got := example.Changes([]string{
		"PATH=/usr/bin:/box/bin",
		"SLURM_JOB_ID=7",
		"SLURMD_NODENAME=real",
		"SLURM_TIME_FORMAT=relative",
		"OMPI_MCA_btl_tcp_if_include=eth0",
	})
	if want := []string{"SLURMD_NODENAME", "SLURM_JOB_ID"}; !slices.Equal(got.Unset, want) {
		t.Errorf("it unsets %v, want %v", got.Unset, want)
	}
	for name, want := range map[string]string{
		"PATH":                        "/box/bin:/usr/bin",
		SocketVariable:                example.LoginSocket(),
		"OMPI_MCA_btl_tcp_if_include": "",
	} {
		if got.Set[name] != want {
			t.Errorf("it sets %s to %q, want %q", name, got.Set[name], want)
		}
	}
}

func TestACommandKeepsToItsSandbox(t *testing.T) {
	own := "SKERRY_SOCKET=" + example.Path(NodeSocket("n2"))
	const other = "SKERRY_SOCKET=/box/.skerry-sandbox-xyz/skerry.sock"
	for _, c := range []struct {
		environ     string
		keepsSocket bool
		keepsJob    bool
	}{
		{own + " SLURM_JOB_ID=7 SLURM_CLUSTER_NAME=sandbox-abc", true, true},
		{own + " SLURM_JOB_ID=7", true, true},
		{own + " SLURM_JOB_ID=7 SLURM_CLUSTER_NAME=real", true, false},
		{"SLURM_JOB_ID=7", false, true},
		{"SLURM_JOBID=7 SLURM_CLUSTER_NAME=real", false, false},
		{"SLURM_NTASKS=2 SLURM_CLUSTER_NAME=real", false, true},
		{other + " SLURM_JOB_ID=7", false, false},
		{"SKERRY_SOCKET=" + string(example) + "/../../run/skerry.sock", false, true},
		{"SKERRY_SOCKET=" + example.Path(ControlSocket), false, true},
	} {
		got := example.confinement(strings.Fields(c.environ))
		if (got.Set == nil) != c.keepsSocket || (got.Unset == nil) != c.keepsJob {
			t.Errorf("%s: got %+v", c.environ, got)
		}
	}
}

func create(t *testing.T, dir string) (Home, *Record, *os.File) {
	t.Helper()
	record := &Record{Nodes: []Node{{Name: "n1"}}}
	h, lock, err := Create(dir, record)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = lock.Close() }) // The test may have closed it.
	return h, record, lock
}

func names(t *testing.T, dir string) []string {
	t.Helper()
	paths, err := filepath.Glob(dir + "/*")
	if err != nil {
		t.Fatal(err)
	}
	for i := range paths {
		paths[i] = filepath.Base(paths[i])
	}
	return paths
}

func TestASandboxIsLiveWhileItsLockIsHeld(t *testing.T) {
	dir := t.TempDir()
	h, _, lock := create(t, dir)
	if found, err := Find(dir); found != h || !h.IsLive() {
		t.Fatalf("found %q, %v", found, err)
	}
	if _, _, err := Create(dir, &Record{}); err == nil || !strings.Contains(err.Error(), "already runs") {
		t.Errorf("a second sandbox there gets %v", err)
	}
	if err := lock.Close(); err != nil || h.IsLive() || h.IsGone() {
		t.Errorf("without its lock it is live or gone: %v", err)
	}
}

func TestOnlyTheSandboxsOwnFilesAreRemoved(t *testing.T) {
	parent := t.TempDir()
	h, record, _ := create(t, parent+"/made")
	if err := h.Remove(record, false); err != nil || len(names(t, parent)) > 0 {
		t.Fatalf("%v remain: %v", names(t, parent), err)
	}

	h, record, _ = create(t, parent)
	for _, path := range []string{parent + "/mine", parent + "/bin/mine", h.Log("n1")} {
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := h.Remove(record, true); err != nil {
		t.Fatal(err)
	}
	left := slices.Concat(names(t, parent), names(t, parent+"/bin"), names(t, parent+"/logs"))
	if want := []string{"bin", "logs", "mine", "mine", "n1.log"}; !slices.Equal(left, want) {
		t.Errorf("%v remain, want %v", left, want)
	}
	if _, err := Find(parent); !errors.Is(err, ErrNoSandbox) {
		t.Errorf("got %v", err)
	}
	if _, _, err := Create(parent, &Record{}); err == nil || len(names(t, parent)) != 3 {
		t.Errorf("a start among other files gets %v, and leaves %v", err, names(t, parent))
	}
}

func TestBashFindsTheCommandsAndReadsTheUsersFile(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "it's $(a) `dir`\\")
	h, _, _ := create(t, dir)
	usersFile := filepath.Join(t.TempDir(), "env")
	if err := os.WriteFile(usersFile, []byte("{ PATH=/nowhere; } 2>/dev/null"), 0o600); err != nil {
		t.Fatal(err)
	}
	script := h.ForJob(job.Environ("BASH_ENV="+usersFile), "n1")
	step := h.ForJob(script, "n1")
	if !maps.Equal(asMap(script.Entries()), asMap(step.Entries())) {
		t.Errorf("a step has %q, and its script %q", step, script)
	}
	cmd := exec.Command("bash", "-c", `echo "$PATH"`)
	cmd.Env = step.Entries()
	if got, err := cmd.CombinedOutput(); string(got) != h.Bin()+":/nowhere\n" {
		t.Errorf("got %q, %v", got, err)
	}
}
