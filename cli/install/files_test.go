package install

import (
	"os"
	"path/filepath"
	"testing"

	"skerry/cli/manual"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func holds(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func TestSlurmIsFoundWhereALinkWouldReplaceOrHideIt(t *testing.T) {
	p := prefix(t.TempDir())
	other := t.TempDir()
	t.Setenv("PATH", other)
	must(t, os.Symlink("/opt/skerry", filepath.Join(other, "sbatch")))
	if found := p.findSlurm(); found != "" {
		t.Errorf("took %s, a link to a skerry, for Slurm's", found)
	}
	for _, path := range []string{filepath.Join(other, "squeue"), p.bin("srun")} {
		must(t, replaceFile(path, nil, 0o755))
		if found := p.findSlurm(); found != path {
			t.Errorf("found %q, want %s", found, path)
		}
	}
	must(t, p.link(p.bin("skerry")))
	if found := p.findSlurm(); found != "" {
		t.Errorf("an upgrade would stop at %s, though the names were taken before", found)
	}
}

func TestACommandThatMadeWayComesBack(t *testing.T) {
	p := prefix(t.TempDir())
	must(t, replaceFile(p.bin("skerry"), []byte("skerry"), 0o755))
	must(t, replaceFile(p.bin("sbatch"), []byte("Slurm's"), 0o755))
	for range 2 {
		must(t, p.link(p.bin("skerry")))
		holds(t, p.bin("sbatch"), "skerry")
	}
	for range 2 {
		must(t, p.unlink())
		holds(t, p.bin("sbatch"), "Slurm's")
	}
	if left, _ := os.ReadDir(p.binDir()); len(left) != 2 {
		t.Errorf("left %v", left)
	}
}

func TestTheBinaryThatWorkedOutlastsFailedUpgrades(t *testing.T) {
	p := prefix(t.TempDir())
	for _, version := range []string{"working", "broken", "broken again"} {
		must(t, p.keepBinary())
		must(t, replaceFile(p.bin("skerry"), []byte(version), 0o755))
	}
	holds(t, p.bin(previousBinary), "working")
}

func TestOnlyGeneratedPagesAreReplacedOrRemoved(t *testing.T) {
	const (
		plain  = "man/man1/sbatch.1"
		packed = "man/man1/srun.1"
		stale  = "man/man1/skerry-old.1"
		fresh  = "man/man1/skerry.1"
	)
	p := prefix(t.TempDir())
	must(t, replaceFile(p.share(plain), []byte("Slurm's"), 0o644))
	must(t, replaceFile(p.share(packed+".gz"), []byte("Slurm's"), 0o644))
	must(t, p.putManual(manual.Set{stale: manual.Mark, fresh: manual.Mark}))
	must(t, p.putManual(manual.Set{plain: manual.Mark, packed: manual.Mark, fresh: manual.Mark + " 2"}))
	holds(t, p.share(fresh), manual.Mark+" 2")
	if exists(p.share(stale)) || exists(p.share(packed)) {
		t.Error("an old page was left, or one was put beside Slurm's")
	}
	must(t, p.putManual())
	holds(t, p.share(plain), "Slurm's")
	if left, _ := os.ReadDir(p.share("man/man1")); len(left) != 2 {
		t.Errorf("left %v", left)
	}
}

func TestAnAdminsFileIsKeptAndComesBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "skerry.service")
	must(t, replaceFile(path, []byte("theirs"), 0o644))
	for range 2 {
		must(t, putOwn(path, unitText))
		holds(t, path, unitText)
	}
	for range 2 {
		must(t, removeOwn(path))
		holds(t, path, "theirs")
	}

	must(t, replaceFile(path+asideSuffix, []byte("older"), 0o644))
	if putOwn(path, unitText) == nil {
		t.Error("a file was set aside in place of another")
	}
	holds(t, path, "theirs")
	holds(t, path+asideSuffix, "older")
}
