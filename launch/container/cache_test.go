package container

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"skerry/internal/testneed"
	"skerry/job"
)

// registry stands in for Apptainer with a registry behind it. The cache's lock guards its counts.
type registry struct {
	digest       string
	failure      error
	looks, pulls int
}

var sifStart = strings.Repeat(" ", 32) + sifMagic + strings.Repeat(" ", 62)

func (r *registry) fetch(dir string) error {
	r.looks++
	image := filepath.Join(dir, r.digest)
	if _, err := os.Stat(image); err == nil {
		return r.failure
	}
	r.pulls++
	errLayer := os.WriteFile(filepath.Join(dir, "layer"), []byte("layer"), 0o600)
	return errors.Join(errLayer, os.WriteFile(image, []byte(sifStart+r.digest), 0o700), r.failure)
}

func newCache(t *testing.T, r *registry) *cache {
	return &cache{dir: t.TempDir(), maxBytes: maxCacheBytes, notify: t.Logf, fetch: r.fetch}
}

// digestOf returns what a job that was submitted at asOf gets.
func digestOf(t *testing.T, c *cache, reference job.Reference, asOf time.Time) string {
	file, err := c.open(reference, asOf)
	if err != nil {
		t.Error(err)
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(file)
	return strings.TrimPrefix(string(text), sifStart)
}

// contents lists the digests of the cache's images, and the names of any other files in its entries.
func contents(t *testing.T, c *cache) []string {
	var found []string
	err := filepath.WalkDir(c.dir, func(path string, file os.DirEntry, err error) error {
		if err != nil || !file.Type().IsRegular() || file.Name() == "versions.json" || strings.Contains(path, "locks") {
			return err
		}
		text, err := os.ReadFile(path)
		found = append(found, strings.TrimPrefix(string(text), sifStart))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(found)
	return found
}

var tag = job.Reference{URI: "docker://a:latest"}

func TestAHundredElementsAskTheRegistryOnce(t *testing.T) {
	r := &registry{digest: "one"}
	c := newCache(t, r)
	submitted := time.Now().Add(time.Hour) // The leader's clock is ahead.
	var elements sync.WaitGroup
	for range 100 {
		elements.Go(func() {
			if got := digestOf(t, c, tag, submitted); got != "one" {
				t.Errorf("an element got %q", got)
			}
		})
	}
	elements.Wait()
	if r.looks != 1 || !slices.Equal(contents(t, c), []string{"one"}) {
		t.Errorf("%d looks left %q", r.looks, contents(t, c))
	}
}

func TestAJobKeepsItsImageAndALaterOneFollowsTheTag(t *testing.T) {
	r := &registry{}
	c := newCache(t, r)
	start := time.Now()
	for i, step := range []struct {
		registryHas, want string
		hour              time.Duration
		looks, pulls      int
	}{
		{"one", "one", 1, 1, 1},
		{"one", "one", 2, 2, 1},
		{"two", "one", 2, 2, 1},
		{"two", "two", 3, 3, 2},
		{"two", "one", 1, 3, 2},
		{"one", "one", 4, 4, 3},
	} {
		r.digest = step.registryHas
		got := digestOf(t, c, tag, start.Add(step.hour*time.Hour))
		if got != step.want || r.looks != step.looks || r.pulls != step.pulls {
			t.Fatalf("%d: got %s after %d looks and %d pulls, want %+v", i, got, r.looks, r.pulls, step)
		}
	}
}

func TestADigestIsNeverLookedUpAgain(t *testing.T) {
	r := &registry{digest: "one"}
	c := newCache(t, r)
	pinned := job.Reference{URI: "docker://a@sha256:1", Pinned: true}
	digestOf(t, c, pinned, time.Now())
	if got := digestOf(t, c, pinned, time.Now().Add(time.Hour)); got != "one" || r.looks != 1 {
		t.Errorf("got %q after %d looks", got, r.looks)
	}
}

func TestAFailedPullLeavesNothingAndALostImageIsPulledAgain(t *testing.T) {
	r := &registry{digest: "one", failure: errors.New("denied")}
	c := newCache(t, r)
	submitted := time.Now()
	if _, err := c.open(tag, submitted); !errors.Is(err, r.failure) || len(contents(t, c)) > 0 {
		t.Fatalf("got %v, and %q remain", err, contents(t, c))
	}
	r.failure = nil
	file, err := c.open(tag, submitted)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(file.Close(), os.Remove(file.Name())); err != nil {
		t.Fatal(err)
	}
	if got := digestOf(t, c, tag, submitted); got != "one" || r.pulls != 3 {
		t.Errorf("got %q after %d pulls", got, r.pulls)
	}
}

func TestTheCacheDropsItsOldestImagesButNoneInUse(t *testing.T) {
	r := &registry{digest: "1"}
	c := newCache(t, r)
	c.maxBytes = 3 * int64(len(sifStart)+1)
	inUse, err := c.open(job.Reference{URI: "1"}, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	defer inUse.Close()
	for _, digest := range []string{"2", "3", "4", "5"} {
		r.digest = digest
		digestOf(t, c, job.Reference{URI: digest}, time.Now())
	}
	if got := contents(t, c); !slices.Equal(got, []string{"1", "4", "5"}) {
		t.Errorf("the cache has %q", got)
	}
	c.prune(time.Now().Add(maxUnusedTime+time.Hour), hashOf("none"))
	if got := contents(t, c); !slices.Equal(got, []string{"1"}) {
		t.Errorf("a month later the cache has %q", got)
	}
}

func TestACacheOfAnotherUserIsRefused(t *testing.T) {
	testneed.Root(t)
	r := &registry{digest: "one"}
	c := newCache(t, r)
	if err := os.Chown(c.dir, 4001, 4001); err != nil {
		t.Fatal(err)
	}
	_, err := c.open(job.Reference{URI: "docker://box"}, time.Now())
	if err == nil || !strings.Contains(err.Error(), "belongs to another user") || r.looks > 0 {
		t.Errorf("got %v, after %d look-ups", err, r.looks)
	}
}
