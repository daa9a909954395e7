package sshd

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestALoginGetsTheJobsVariables(t *testing.T) {
	ofStep := []string{
		"FROM=script", "SLURM_STEP_ID=3", "SLURM_NTASKS=1", "SLURM_NNODES=1", "CUDA_VISIBLE_DEVICES=0",
		"SSH_AUTH_SOCK=/stale", "TERM=dumb", "QUOTED=a\"b", "LINES2=a\nPort 22", "SLURM_GPU_BIND=none",
	}
	const want = "SLURM_NNODES=2 CUDA_VISIBLE_DEVICES=0 FROM=script"
	if got := strings.Join(sessionVariables(ofStep, []string{"SLURM_NNODES=2"}), " "); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTooManyVariablesNeverPushOutTheGPUs(t *testing.T) {
	var ofStep []string
	for i := range 2 * maxVariables {
		ofStep = append(ofStep, fmt.Sprintf("V%d=1", i))
	}
	got := sessionVariables(append(ofStep, "CUDA_VISIBLE_DEVICES=0"), nil)
	if len(got) != maxVariables || !slices.Contains(got, "CUDA_VISIBLE_DEVICES=0") {
		t.Errorf("got %d variables, from %q", len(got), got[0])
	}
}

func TestConnectionsThatStartTogetherGetOneHostKey(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	keys := make([][]byte, 4)
	var proxies sync.WaitGroup
	for i := range keys {
		proxies.Go(func() { keys[i], _ = KeptHostKey() })
	}
	proxies.Wait()
	if distinct := slices.CompactFunc(keys, bytes.Equal); len(distinct) != 1 || len(distinct[0]) == 0 {
		t.Errorf("got %d keys", len(distinct))
	}
}
