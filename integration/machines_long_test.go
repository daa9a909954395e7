//go:build long

package integration

import (
	"strconv"
	"strings"
	"testing"

	"skerry/integration/lab"
)

// The test steps the clock of a virtual machine, and never that of the real one.
func TestAClockStepsDuringAJob(t *testing.T) {
	const script = `
		cd /tmp; mkdir bin; "$1" link bin >/dev/null; PATH=$PWD/bin:$PATH
		"$1" serve --state state 2>log &
		until sinfo >/dev/null 2>&1; do sleep 1; done
		stays=$(sbatch --parsable -t 30 --mem=50M --wrap 'touch began; until [ -e go ]; do sleep 1; done')
		until [ -e began ]; do sleep 1; done
		for step in '+6 hours' '-12 hours'; do
			date -s "$step" >/dev/null; sleep 2
			sacct -XnP -o State,ElapsedRaw -j $stays
		done
		touch go; expires=$(sbatch --parsable -t 1 --mem=50M --wrap 'touch again; sleep 1000')
		until [ -e again ]; do sleep 1; done
		date -s '-3 hours' >/dev/null
		while [ -n "$(squeue -h)" ]; do sleep 1; done
		sacct -XnP -o State,ElapsedRaw -j $stays,$expires`
	var complaints strings.Builder
	cmd := virtualMachine(t, "--smp", "1x2x1", "--", "bash", "-ec", script, "-", lab.Binary(t))
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	rows := strings.Fields(string(output))
	want := []string{"RUNNING", "RUNNING", "COMPLETED", "TIMEOUT"}
	if err != nil || len(rows) != len(want) {
		t.Fatalf("%v\n%s%s", err, output, &complaints)
	}
	for i, row := range rows {
		state, elapsed, _ := strings.Cut(row, "|")
		seconds, _ := strconv.Atoi(elapsed)
		if state != want[i] || seconds < 1 || seconds > 120 || state == "TIMEOUT" && seconds < 59 {
			t.Errorf("want %s after a minute or two at most, got %s", want[i], row)
		}
	}
}
