package gpuwatch

// This file decides what to ask nvidia-smi, and nvidia_output.go reads the answers.

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"

	"skerry/launch/contract"
	"skerry/topology"
)

const nvidiaTool = "nvidia-smi"

// tool runs nvidia-smi with some arguments. It returns the output even with an error, since a tool that fails on one
// card may still tell of the others.
type tool func(ctx context.Context, args ...string) (output string, err error)

// fieldLists has the fields to ask of each card, with the most first. A driver refuses the whole of a query that has a
// field it does not know, and those before 450 have no MIG.
var fieldLists = [][]string{
	{addressField, uuidField, totalField, usedField, loadField, migField, computeModeField, nameField},
	{addressField, uuidField, totalField, usedField, loadField, migField, nameField},
	{addressField, uuidField, totalField, usedField, loadField, nameField},
}

// nvidiaReader reads NVIDIA's cards, one read at a time.
type nvidiaReader struct {
	run tool
	// names has those of the processes of the last read, which saves a query while no new one has come.
	names map[int]string
}

func (r *nvidiaReader) read(ctx context.Context, expected []topology.GPU) report {
	found := queryAll(ctx, r.run, expected)
	var listed map[int]string
	names := map[int]string{}
	for _, c := range found.cards {
		for i := range c.processes {
			process := &c.processes[i]
			name, known := r.names[process.PID]
			if !known && listed == nil {
				// A process without a name is still counted.
				output, _ := r.run(ctx, query("--query-compute-apps", processNameFields)...)
				listed = parseProcessNames(output)
			}
			process.Name = cmp.Or(name, listed[process.PID])
			names[process.PID] = process.Name
		}
	}
	r.names = names
	return found
}

// queryAll asks about all cards at once. With one card lost, some drivers then tell of no other, so it asks again about
// each of the expected cards that is missing.
func queryAll(ctx context.Context, run tool, expected []topology.GPU) report {
	found := queryCards(ctx, run)
	if len(found.cards) == 0 {
		return found
	}
	queryProcesses(ctx, run, found.cards)
	if !slices.ContainsFunc(found.cards, func(c card) bool { return c.fault != "" }) {
		return found
	}
	for _, gpu := range expected {
		if found.find(gpu) == nil {
			alone := queryCards(ctx, run, "-i", gpu.Address)
			queryProcesses(ctx, run, alone.cards, "-i", gpu.Address)
			if c := alone.find(gpu); c != nil {
				found.cards = append(found.cards, *c)
			}
		}
	}
	return found
}

func queryCards(ctx context.Context, run tool, selection ...string) (found report) {
	for _, fields := range fieldLists {
		output, err := run(ctx, append(query("--query-gpu", fields), selection...)...)
		if errors.Is(err, exec.ErrNotFound) {
			return report{absent: true}
		}
		found = report{cards: parseCards(output, fields), failure: describeFailure(output, err)}
		if len(found.cards) > 0 || err == nil || ctx.Err() != nil {
			break
		}
	}
	return found
}

// queryProcesses fills in the processes of some cards.
func queryProcesses(ctx context.Context, run tool, cards []card, selection ...string) {
	output, err := run(ctx, append(query("--query-compute-apps", processFields), selection...)...)
	addProcesses(cards, output)
	for i := range cards {
		c := &cards[i]
		if err == nil || len(c.processes) > 0 || c.fault != "" {
			continue
		}
		if len(selection) == 0 && len(parseLostCards(output)) > 0 {
			queryProcesses(ctx, run, cards[i:i+1], "-i", c.gpu.Address)
		} else {
			c.unlisted = describeFailure(output, err)
		}
	}
}

func query(option string, fields []string) []string {
	return []string{option + "=" + strings.Join(fields, ","), "--format=csv,noheader,nounits"}
}

// describeFailure is the tool's first line, which is where it says what is wrong. It is empty if nothing failed.
func describeFailure(output string, err error) string {
	const maxBytes = 200
	if err == nil {
		return ""
	}
	line, _, _ := strings.Cut(strings.TrimSpace(output), "\n")
	if line == "" {
		line = err.Error()
	}
	return nvidiaTool + " fails: " + contract.OneLine(strings.ToValidUTF8(line[:min(len(line), maxBytes)], ""))
}
