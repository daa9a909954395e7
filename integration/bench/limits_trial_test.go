//go:build long

package bench

// This file runs and measures one script of a row of BenchmarkLimits.

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"skerry/integration/lab"
)

// A script is stopped, and its row fails, if it takes this long or if the whole cluster takes this much memory.
const (
	scriptTimeout     = 3 * time.Minute
	fullScriptTimeout = 20 * time.Minute // This applies with -limits.full.
	maxClusterMB      = 6000
)

// trial is a row that has been set up for one size.
type trial struct {
	site        *limitsSite
	host        *lab.Host
	dir         string
	size        int
	setUpOutput string
}

// measure runs a script beside the bystander.
func (t *trial) measure(script string) outcome {
	stopBystander := t.site.startBystander()
	leader := t.site.cluster.PID(t.site.leader)
	const resetPeak = "5" // This is the kernel's command to start VmHWM again from VmRSS.
	check(os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", leader), []byte(resetPeak), 0))
	before := megabytes("VmRSS", leader)

	result := t.run(script)
	result.bystanderMillis = stopBystander()
	result.leaderMB = max(0, megabytes("VmHWM", leader)-before)
	return result
}

// run runs a script to its end, or fails the row.
func (t *trial) run(script string) outcome {
	const costFile = "cost"
	cmd := t.host.Command("env", "-C", t.dir, "bench", roleFlag, "cost", costFile,
		"bash", "-e", "-o", "pipefail", "-c", scriptFunctions+script)
	cmd.Env = append(cmd.Env, fmt.Sprint("N=", t.size), "A="+t.setUpOutput, "PWD="+t.dir)
	// Unlike pipes, files let a script leave processes behind.
	stdout := must(os.CreateTemp(t.dir, "stdout"))
	defer stdout.Close()
	stderr := must(os.CreateTemp(t.dir, "stderr"))
	defer stderr.Close()
	cmd.Stdout = stdout
	cmd.Stderr = stderr

	check(cmd.Start())
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // The exit status says all that the error would.
		close(ended)
	}()
	t.await(ended)

	result := outcome{
		size:   t.size,
		status: cmd.ProcessState.ExitCode(),
		stdout: readStart(stdout),
		stderr: readStart(stderr),
	}
	cost := must(os.ReadFile(filepath.Join(t.dir, costFile)))
	must(fmt.Sscan(string(cost), &result.millis, &result.commandMB))
	return result
}

// await watches the time and the memory until a script has ended. Failing the row discards the cluster, which kills
// the script.
func (t *trial) await(ended <-chan struct{}) {
	timeout := scriptTimeout
	if *runFull {
		timeout = fullScriptTimeout
	}
	expired := time.After(timeout)
	poll := time.Tick(500 * time.Millisecond)
	for {
		select {
		case <-ended:
			return
		case <-expired:
			t.site.Fatalf("at size %d, a script has not ended after %s", t.size, timeout)
		case <-poll:
			if total := t.site.totalMB(); total > maxClusterMB {
				t.site.Fatalf("at size %d, the cluster and the script take %.0f MB", t.size, total)
			}
		}
	}
}

func readStart(file *os.File) string {
	const enough = 4096
	return strings.TrimSpace(string(must(io.ReadAll(io.NewSectionReader(file, 0, enough)))))
}

// startBystander returns once the bystander is at work. The function stops it, and returns its longest wait.
func (s *limitsSite) startBystander() (stop func() (millis float64)) {
	cmd := s.bystander.Command("bench", roleFlag, "bystander")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	input := must(cmd.StdinPipe())
	output := bufio.NewScanner(must(cmd.StdoutPipe()))
	check(cmd.Start())
	output.Scan()
	return func() float64 {
		check(input.Close())
		output.Scan()
		if err := cmd.Wait(); err != nil {
			s.Fatalf("the bystander failed: %.500s", stderr.String())
		}
		return must(strconv.ParseFloat(output.Text(), 64))
	}
}
