package config

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"skerry/internal/wire"
	"skerry/sched"
	"skerry/topology"
)

func fullText(t testing.TB) string {
	text, err := os.ReadFile("testdata/full.toml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func mustParse(t *testing.T, text string) *File {
	t.Helper()
	f, err := Parse("f", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestEveryKindOfKeyIsRead(t *testing.T) {
	f := mustParse(t, fullText(t))
	equal(t, "local", f.Local, Local{
		Secret: []byte("0123456789abcdef0123456789abcdef"),
		Peers:  []string{"n1", "n2", "n3"},
		Port:   7690,
		Web:    Web{Listen: "127.0.0.1:7681"},
	})
	// What the cluster acts on has been through the log.
	var s Settings
	if err := wire.Unmarshal(wire.Marshal(f.Settings), &s); err != nil {
		t.Fatal(err)
	}
	equal(t, "digest", s.Digest(), f.Settings.Digest())
	equal(t, "keep_history", s.KeepHistory, 400*24*time.Hour)
	equal(t, "n1", s.Node("n1").Overrides, topology.Overrides{
		CPUs:   new(8),
		Memory: new(16000 * topology.MiB),
		SMT:    "cores",
		GPUs:   []string{"/dev/nvidia0", "a100:/dev/nvidia1"},
	})
	n4 := s.Node("n4")
	equal(t, "a later table wins",
		[]any{*n4.Overrides.CPUs, n4.MayVote(), n4.Overrides.GPUs, n4.Host.SwapPercent, n4.Features},
		[]any{0, false, []string{}, 10, []string{"avx512"}})
	equal(t, "an unlisted node", s.Node("x").Overrides, topology.Overrides{})
	island, leaf := s.Locate("c2-a2")
	equal(t, "c2-a2", []any{island, leaf}, []any{"east", 1})
	equal(t, "partitions", s.Policy.Partitions, []sched.Partition{
		{Name: "debug", Nodes: []string{"n1", "n2"}, Default: true, DefaultTime: time.Minute, MaxTime: time.Hour},
		{Name: "spare", Preemptible: true, MaxTime: 60 * time.Hour, Limits: sched.Limits{GPUs: new(1)}},
	})
	equal(t, "limits", s.Policy.Limits, sched.Limits{NodesPerJob: new(16), Memory: new(topology.TiB)})
	equal(t, "ann", s.Policy.UserLimits["ann"], sched.Limits{NodesPerJob: new(sched.NoLimit)})
	equal(t, "exact", s.Policy.ExactSteps, true)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := fullText(t)
	addSpaces := strings.NewReplacer(
		`"16000M"`, `" 16000 mb "`, `"lab"`, `"lab "`, `"n[1-3]"`, `"n1, n2  n3"`, `"cores"`, `"Cores"`)
	dropUnits := strings.NewReplacer(`"16000M"`, `16000`, `"1h"`, `60`, `cpus   = 8`, `cpus = "8"`)
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte-order mark":  "\ufeff" + clean,
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16":           "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"indented":         "  " + strings.ReplaceAll(clean, "\n", " \t\n  "),
		"spaces in values": addSpaces.Replace(clean),
		"bare numbers":     dropUnits.Replace(clean),
		"no last line end": strings.TrimSpace(clean),
	} {
		equal(t, name, mustParse(t, text), mustParse(t, clean))
	}
}

func TestErrorsNameTheirLineAndRemedy(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"\nclustr = \"a\"", `line 2: unknown key "clustr"; the nearest known key is "cluster"`},
		{"[[nodes]]\ncpus = 1\n[[nodes]]\n\ncpu = 2", `line 5: unknown key "cpu"; the nearest known key is "cpus"`},
		{"[partition.a]\ndefault = true", `line 1: unknown key "partition"; the nearest known key is "partitions"`},
		{"kill_wait = 30", `line 1: kill_wait: it needs a unit; write "30s" or "30m"`},
		{"[scheduling]\npreempt_grace = \"30\"", `line 2: preempt_grace: it needs a unit`},
		{"[limits.ann]\ngpus = 1", `line 1: unknown key "ann"; write [limits.users.NAME]`},
		{"[steps]\npeers = \"n1\"", `line 2: unknown key "peers"; it belongs at the top`},
		{"\ncluster =\u00a0\"a\"", `line 2: it has a no-break space`},
		{"port = 1\rclustr = \"a\"\r", `line 2: unknown key`},
		{"cluster = lab", `line 1: `},
		{"[[nodes]]\r\nmemory = \"lots\"", `line 2: memory: "lots" is not a size`},
		{
			"[[nodes]]\nnames = \"n[1-999999999]\"",
			`line 2: names: host list "n[1-999999999]": it names more than 65536 hosts`,
		},
		{"[[nodes]]\nswap = 10", `line 2: swap: "10" is not a share`},
		{"[[nodes]]\nsmt = \"on\"", `line 2: smt: "on" is not one of`},
		{"[[nodes]]\ngpus = 2", `line 2: gpus takes text in quotes`},
		{"peers = \"n1\"", `line 1: peers needs a secret`},
		{"peers = \"n1\"\nsecret = \"password\"", `line 2: secret: a secret is 32 random bytes`},
		{"[islands]\na = \"n[1-2]\"\nb = \"n2\"", `line 3: b: n2 is already in the island a`},
		{"[partitions.a]\n[partitions.b]", `no partition is the default`},
		{"[partitions.a]\ndefault_time = 90\nmax_time = \"1h\"", `line 2: default_time is over max_time`},
		{"cluster = \"../x\"", `line 1: cluster: "../x" cannot be a name`},
		{"c\x00l\x00", `save the file as UTF-8`},
	} {
		if _, err := Parse("f", []byte(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %s", c.text, err, c.want)
		}
	}
}

func TestASecretThatOthersCanReadIsRefused(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string, mode os.FileMode) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(text), mode); err != nil {
			t.Fatal(err)
		}
		if err := os.Chmod(path, mode); err != nil {
			t.Fatal(err)
		}
		return path
	}
	referring := write("referring.toml", "peers = \"n1\"\nsecret_file = \"key\"", 0o644)
	for mode, allowed := range map[os.FileMode]bool{0o600: true, 0o400: true, 0o640: false, 0o604: false} {
		_ = os.Remove(filepath.Join(dir, "key"))
		_ = os.Remove(filepath.Join(dir, "inline.toml"))
		write("key", NewSecret()+"\r\n", mode)
		for _, path := range []string{referring, write("inline.toml", fullText(t), mode)} {
			f, err := Load(path)
			loaded := err == nil && len(f.Local.Secret) == secretSize
			refused := err != nil && strings.Contains(err.Error(), "chmod 600")
			if allowed && !loaded || !allowed && !refused {
				t.Errorf("%s with mode %o: %v", path, mode, err)
			}
		}
	}
}

func TestDifferencesNameEachKey(t *testing.T) {
	old := mustParse(t, fullText(t)).Settings
	edited := strings.NewReplacer(
		`max_time = "1h"`, `max_time = "2h"`,
		`west = "c[3-4]-a[1-2]"`, ``,
		`memory = "1T"`, "memory = \"1T\"\ngpus = 0",
	).Replace(fullText(t))
	want := []string{
		"- islands.west = [c3-a[1-2],c4-a[1-2]]",
		"+ limits.gpus = 0",
		"~ partitions.debug.max_time = 2:00:00 (was 1:00:00)",
	}
	if got := Differences(&old, &mustParse(t, edited).Settings); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	equal(t, "no change", len(Differences(&old, &old)), 0)
}

func FuzzParse(f *testing.F) {
	f.Add(fullText(f))
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Parse("f", []byte(text))
		if err == nil && len(Differences(&file.Settings, &file.Settings)) > 0 {
			t.Error("the settings differ from themselves")
		}
	})
}
