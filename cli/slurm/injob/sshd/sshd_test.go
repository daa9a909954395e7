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
	ofStep := strings.Fields("FROM=proxy SLURM_STEP_ID=3 SLURM_NTASKS=1 SLURM_NNODES=1 CUDA_VISIBLE_DEVICES=0")
	ofScript := []string{"FROM=script", "SSH_AUTH_SOCK=/stale", "TERM=dumb", "QUOTED=a\"b", "LINES2=a\nPort 22"}
	ofJob := []string{"SLURM_NNODES=2"}
	for want, script := range map[string][]string{
		"SLURM_NNODES=2 FROM=script":                       ofScript,
		"SLURM_NNODES=2 CUDA_VISIBLE_DEVICES=0 FROM=proxy": nil,
	} {
		if got := strings.Join(sessionVariables(ofStep, script, ofJob), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTooManyVariablesNeverPushOutTheGPUs(t *testing.T) {
	var ofScript []string
	for i := range 2 * maxVariables {
		ofScript = append(ofScript, fmt.Sprintf("V%d=1", i))
	}
	got := sessionVariables(nil, append(ofScript, "CUDA_VISIBLE_DEVICES=0"), nil)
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
