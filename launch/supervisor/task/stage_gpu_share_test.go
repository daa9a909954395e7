package task

import (
	"slices"
	"strings"
	"testing"

	"skerry/job"
	"skerry/launch/supervisor/grant"
	"skerry/topology"
)

// environmentWithShare is what a job that has so many GiB of a card of 80 makes of the variables that it inherits.
func environmentWithShare(t *testing.T, gibibytes int64, inherited ...string) []string {
	shape := job.Shape{Resources: job.Quantities{{Resource: job.GPUMemory, Amount: gibibytes << 30}}}
	return environmentOnCard(t, shape, gibibytes, inherited)
}

func environmentOnCard(t *testing.T, shape job.Shape, gibibytes int64, inherited []string) []string {
	card := job.Pool{Resource: job.GPU, Size: int64(80 * topology.GiB)}
	alloc := job.NodeAlloc{GPUs: []int{0}, Pools: []job.PoolAlloc{{Pool: card, Amount: gibibytes << 30}}}
	l := &Launch{Config: Config{
		Job:       &job.Job{Request: job.Request{SharedShape: &shape}, Allocation: job.Allocation{alloc}},
		StepGrant: &grant.Grant{GPUs: alloc.GPUs},
	}}
	template := Process{Env: Environment{inherited: slices.Clone(inherited)}}
	if err := limitGPUMemory(l, &template); err != nil {
		t.Fatal(err)
	}
	return slices.Sorted(slices.Values(template.Env.Pairs()))
}

func TestFrameworksAreKeptWithinAShare(t *testing.T) {
	outer := environmentWithShare(t, 8)
	for _, pair := range []string{
		"SKERRY_GPU_MEM=8192", "TF_FORCE_GPU_ALLOW_GROWTH=true", "XLA_PYTHON_CLIENT_PREALLOCATE=false",
		"XLA_PYTHON_CLIENT_MEM_FRACTION=0.0906",
	} {
		if !slices.Contains(outer, pair) {
			t.Errorf("%s is not in %q", pair, outer)
		}
	}
	want := environmentWithShare(t, 40)
	if got := environmentWithShare(t, 40, outer...); !slices.Equal(got, want) {
		t.Errorf("a job that a share submits gets %q, want %q", got, want)
	}
	if got := environmentOnCard(t, job.Shape{GPUs: 1}, 80, outer); len(got) > 0 {
		t.Errorf("a job with a whole card inherits %q", got)
	}
}

func TestAShareOfAllOfACardIsToldItsSizeAndIsNotLimited(t *testing.T) {
	want := []string{"SKERRY_GPU_DEFAULTS=", "SKERRY_GPU_MEM=81920"}
	if got := environmentWithShare(t, 80); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAUsersOwnLimitStands(t *testing.T) {
	for _, own := range []string{jaxFraction + "=0.05", newerJAXFraction + "=0.05"} {
		pairs := environmentWithShare(t, 8, own)
		if !slices.Contains(pairs, own) || strings.Count(strings.Join(pairs, " "), "FRACTION") != 1 {
			t.Errorf("with %s, got %q", own, pairs)
		}
	}
}
