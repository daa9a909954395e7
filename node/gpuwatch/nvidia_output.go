package gpuwatch

// This file parses what nvidia-smi prints. That is called CSV, but nothing in it is quoted, so the one field that may
// hold a comma is asked for last. A value that is not there is a phrase, such as "[N/A]" or "[GPU is lost]".

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/topology"
)

// These are the fields of --query-gpu, as `nvidia-smi --help-query-gpu` lists them. Sizes are in MiB.
const (
	addressField     = "pci.bus_id"
	uuidField        = "uuid"
	totalField       = "memory.total"
	usedField        = "memory.used"
	loadField        = "utilization.gpu"
	migField         = "mig.mode.current"
	computeModeField = "compute_mode"
	nameField        = "name"
)

// These are the fields of two queries with --query-compute-apps, which leaves out processes that only draw.
//
// A process chooses its own name, and a line break in that could forge the row of another's process. So names are asked
// for apart from the figures, for which jobs are stopped.
var (
	processFields     = []string{"gpu_uuid", "pid", "used_memory"}
	processNameFields = []string{"pid", "process_name"}
)

// faultPhrases stand in place of the values of a card that no longer works.
var faultPhrases = []string{"GPU is lost", "GPU requires reset"}

const addressPattern = `([0-9A-Fa-f]{4,8}):([0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}\.[0-9A-Fa-f])`

// These are compiled at their first use, since every command would otherwise pay for that as it starts.
var (
	wholeAddress = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^` + addressPattern + `$`) })
	// lostCard matches the three ways in which drivers name such a card: "GPU 0000:0B:00.0", "GPU0000:0B:00.0" and
	// "GPU1: 0000:0B:00.0".
	lostCard = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`Unable to determine the device handle for GPU(?:\d+: | )?` +
			`(` + addressPattern + `): ([^.\n]{1,100})`)
	})
)

// parseCards reads the answer to a query of these fields. It passes over any line that is about no card.
func parseCards(output string, fields []string) []card {
	cards := parseLostCards(output)
	for line := range strings.Lines(output) {
		values := splitRow(line, len(fields))
		if values == nil {
			continue
		}
		row := map[string]string{}
		for i, field := range fields {
			row[field] = values[i]
		}
		if address, valid := kernelAddress(row[addressField]); valid {
			cards = append(cards, parseCard(address, row))
		}
	}
	return cards
}

func parseLostCards(output string) (cards []card) {
	for _, match := range lostCard().FindAllStringSubmatch(output, -1) {
		address, _ := kernelAddress(match[1])
		phrase := contract.OneLine(match[len(match)-1])
		// A daemon in a container gets this for the cards that are not its own, and those work.
		if !strings.Contains(phrase, "Insufficient Permissions") {
			cards = append(cards, card{gpu: topology.GPU{Address: address}, fault: phrase})
		}
	}
	return cards
}

func parseCard(address string, row map[string]string) card {
	c := card{gpu: topology.GPU{Vendor: topology.NVIDIA, Address: address, NUMA: topology.UnknownNUMA}}
	if strings.HasPrefix(row[uuidField], "GPU-") {
		c.gpu.UUID = row[uuidField]
	}
	for _, field := range []string{totalField, usedField, loadField} {
		phrase := strings.Trim(row[field], "[]")
		// A single unknown value is common on cards that work, but that of memory is not.
		if slices.Contains(faultPhrases, phrase) || field == usedField && phrase == "Unknown Error" {
			c.fault = phrase
			return c
		}
	}
	c.gpu.Model = topology.ModelName(contract.OneLine(row[nameField]))
	c.gpu.Memory, _ = parseMebibytes(row[totalField])
	c.used, _ = parseMebibytes(row[usedField])
	if load, err := strconv.ParseUint(row[loadField], 10, 32); err == nil {
		c.load = percentage(int64(load))
	}
	c.inMIGMode = row[migField] == "Enabled"
	c.oneProcess = strings.HasPrefix(row[computeModeField], "Exclusive") || row[computeModeField] == "Prohibited"
	return c
}

// addProcesses reads the answer to a query of processFields into the cards.
func addProcesses(cards []card, output string) {
	for line := range strings.Lines(output) {
		values := splitRow(line, len(processFields))
		if values == nil {
			continue
		}
		index := slices.IndexFunc(cards, func(c card) bool { return c.gpu.UUID == values[0] })
		pid, err := strconv.Atoi(values[1])
		if index < 0 || err != nil || pid <= 0 {
			continue
		}
		c := &cards[index]
		memory, sized := parseMebibytes(values[2])
		c.unsized = c.unsized || !sized
		c.processes = append(c.processes, contract.GPUProcess{PID: pid, Memory: memory})
	}
}

// parseProcessNames reads the answer to a query of processNameFields.
func parseProcessNames(output string) map[int]string {
	names := map[int]string{}
	for line := range strings.Lines(output) {
		values := splitRow(line, len(processNameFields))
		if values == nil {
			continue
		}
		if pid, err := strconv.Atoi(values[0]); err == nil {
			names[pid] = programName(values[1])
		}
	}
	return names
}

// programName leaves out the directory, and the arguments that some programs have in their names.
func programName(name string) string {
	const maxBytes = 40
	program, _, _ := strings.Cut(name, " -")
	program = path.Base(program)
	program, _, _ = strings.Cut(program, " ")
	return job.Printable(strings.ToValidUTF8(program[:min(len(program), maxBytes)], ""))
}

// splitRow returns nil for a line with too few values.
func splitRow(line string, count int) []string {
	values := strings.SplitN(line, ",", count)
	if len(values) < count {
		return nil
	}
	for i := range values {
		values[i] = strings.TrimSpace(values[i])
	}
	return values
}

func parseMebibytes(text string) (size job.Bytes, known bool) {
	const bits = 30 // No card has 2^30 MiB.
	number, err := strconv.ParseUint(text, 10, bits)
	if err != nil {
		return 0, false
	}
	return job.Bytes(number) * topology.MiB, true
}

// kernelAddress turns "00000000:0C:00.0" into the kernel's "0000:0c:00.0".
func kernelAddress(text string) (address string, valid bool) {
	match := wholeAddress().FindStringSubmatch(text)
	if match == nil {
		return "", false
	}
	domain, _ := strconv.ParseUint(match[1], 16, 32) // The pattern admits no other.
	return fmt.Sprintf("%04x:%s", domain, strings.ToLower(match[2])), true
}
