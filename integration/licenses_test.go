package integration

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

// requireLicenses fails unless a list of files has a licence text for Go, and for each module that a binary records.
func requireLicenses(t *testing.T, binary, what, files string) {
	t.Helper()
	info, err := buildinfo.ReadFile(binary)
	if err != nil || len(info.Deps) == 0 {
		t.Fatalf("%s records no modules: %v", binary, err)
	}
	names := []string{"go"}
	for _, module := range info.Deps {
		names = append(names, module.Path)
	}
	for _, name := range names {
		if !regexp.MustCompile(`licenses/` + regexp.QuoteMeta(name) + `/(?i:licen[cs]e|copying)`).MatchString(files) {
			t.Errorf("%s lacks the licence of %s", what, name)
		}
	}
}

func TestEveryLinkedModuleHasItsLicence(t *testing.T) {
	t.Parallel()
	testneed.Programs(t, "go")
	dir := t.TempDir()
	runTool(t, "..", "packaging/licenses", dir+"/licenses")
	files := runTool(t, dir, "find", "licenses", "-type", "f", "-size", "+0")
	requireLicenses(t, lab.Binary(t), "what is gathered", files)
	for file, isWanted := range map[string]bool{
		"prometheus/common/NOTICE":      true,
		"klauspost/compress/s2/LICENSE": true,
		"klauspost/compress/gzhttp/":    false, // That package is not linked in.
		"pgregory.net/rapid":            false, // Only tests use it.
	} {
		if strings.Contains(files, file) != isWanted {
			t.Errorf("whether %s is gathered should be %v", file, isWanted)
		}
	}
}

func TestAModuleWithoutALicenceStopsThePackaging(t *testing.T) {
	t.Parallel()
	testneed.Programs(t, "go")
	dir := t.TempDir()
	runTool(t, dir, "mkdir", "bare")
	for name, text := range map[string]string{
		"go.mod":          "module main\ngo 1.26\nrequire example.org/bare v1.0.0\nreplace example.org/bare => ./bare",
		"main.go":         "package main\nimport _ \"example.org/bare\"",
		"bare/go.mod":     "module example.org/bare",
		"bare/license.go": "package bare",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	gather := exec.Command(absolute(t, "../packaging/licenses"), "licenses")
	gather.Dir = dir
	output, err := gather.CombinedOutput()
	if err == nil || !strings.Contains(string(output), "example.org/bare is linked in") {
		t.Errorf("%v: %s", err, output)
	}
}
