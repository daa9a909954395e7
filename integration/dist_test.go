//go:build long

package integration

import (
	"debug/elf"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"skerry/internal/testneed"
)

// clone returns a fresh clone of what is committed, and the start of its commit's hash.
func clone(t *testing.T) (dir, commit string) {
	t.Helper()
	testneed.Programs(t, "git", "go")
	dir = t.TempDir()
	runTool(t, ".", "git", "clone", "--quiet", "..", dir)
	return dir, runTool(t, dir, "git", "rev-parse", "HEAD")[:12]
}

func TestGoInstallOfACloneRunsAJob(t *testing.T) {
	t.Parallel()
	source, commit := clone(t)
	bin := t.TempDir()
	// Go records the commit by default, but a machine's GOFLAGS may say otherwise.
	runTool(t, source, "env", "GOBIN="+bin, "go", "install", "-buildvcs=auto", ".")
	runTool(t, bin, "rm", "-r", source)
	if got := runTool(t, bin, "./skerry", "version"); got != "skerry version "+commit+"\n" {
		t.Errorf("got %q, want the commit %s", got, commit)
	}
	runTool(t, bin, "./skerry", "sandbox", "--", "sbatch", "--wait", "-N2", "-o", "out", "--wrap",
		"srun printenv SLURMD_NODENAME")
	if got := runTool(t, bin, "sort", "out"); got != "n1\nn2\n" {
		t.Errorf("the job wrote %q", got)
	}
}

func TestMakeDist(t *testing.T) {
	t.Parallel()
	testneed.Programs(t, "make", "dpkg-deb", "rpm")
	source, commit := clone(t)
	runTool(t, source, "make", "dist", "VERSION=1.0.0")
	runTool(t, source, "mv", "dist", "newer")
	runTool(t, source, "make", "dist")
	dist := filepath.Join(source, "dist")
	runTool(t, dist, "sha256sum", "--check", "SHA256SUMS")
	one := func(pattern string) string {
		t.Helper()
		found, _ := filepath.Glob(filepath.Join(dist, pattern)) // The patterns are sound.
		if len(found) != 1 {
			t.Fatalf("want one %s, got %v", pattern, found)
		}
		return found[0]
	}
	for _, arch := range []struct {
		name, inRPM string
		machine     elf.Machine
	}{{"amd64", "x86_64", elf.EM_X86_64}, {"arm64", "aarch64", elf.EM_AARCH64}} {
		for format, list := range map[string]string{
			"tarball": runTool(t, dist, "tar", "-xvf", one("*"+commit+"*"+arch.name+".tar.gz")),
			"deb":     runTool(t, dist, "dpkg-deb", "--contents", one("*"+commit+"*"+arch.name+".deb")),
			"rpm":     runTool(t, dist, "rpm", "--query", "--list", "--package", one("*"+commit+"*"+arch.inRPM+".rpm")),
		} {
			requireLicenses(t, one("*"+arch.name+"/skerry"), "the "+format+" for "+arch.name, list)
			for _, want := range []string{
				"man1/skerry.1.gz",
				"man1/skerry-sbatch.1.gz",
				"completions/skerry",
				"/_skerry",
				"/skerry.fish",
				"docs/setup.md",
				"examples/sweep.sh",
				"share/skerry/alerts.yml",
			} {
				if !strings.Contains(list, want+"\n") {
					t.Errorf("the %s for %s lacks %s", format, arch.name, want)
				}
			}
			if clash := regexp.MustCompile(`/_?sbatch.*`).FindString(list); clash != "" {
				t.Errorf("the %s for %s has %s, as Slurm's package may", format, arch.name, clash)
			}
		}
		binary, err := elf.Open(one("*" + arch.name + "/skerry"))
		if err != nil {
			t.Fatal(err)
		}
		defer binary.Close()
		if binary.Machine != arch.machine || binary.Section(".interp") != nil {
			t.Errorf("the binary for %s is for %s, or is not static", arch.name, binary.Machine)
		}
	}
	for _, pattern := range []string{"*amd64.deb", "*x86_64.rpm"} {
		underSystemd(t, "package", one(pattern), one("../newer/"+pattern))
	}
}
