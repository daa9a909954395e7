//go:build long

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"skerry/integration/lab"
)

// roleFlag starts the test binary again on a test host, so that entering the host is no part of a measure.
const roleFlag = "-role"

func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != roleFlag {
		lab.Main(m)
		return
	}
	role := os.Args[2]
	args := os.Args[3:]
	switch role {
	case "simulate":
		simulateNodes(args[0], args[1], args[2], must(strconv.Atoi(args[3])))
	case "simulate-institute":
		simulateMachines(args[0], args[1], args[2], args[3], instituteMachines())
	case "bystander":
		standBy()
	case "cost":
		recordCost(args[0], args[1:])
	case "many":
		callMany(args[0], must(strconv.Atoi(args[1])), args[2:])
	case "time":
		fmt.Println(medianMillis(func() { run(args...) }, nil))
	default:
		fmt.Println(takeMeasure(role))
	}
}

func roleOn(h *lab.Host, args ...string) *exec.Cmd {
	cmd := h.Command(append([]string{must(os.Executable()), roleFlag}, args...)...)
	cmd.Stderr = os.Stderr
	return cmd
}

// figureFrom plays a role that prints one number.
func figureFrom(b *testing.B, h *lab.Host, args ...string) float64 {
	output, err := roleOn(h, args...).Output()
	if err != nil {
		b.Fatal(args, err)
	}
	return must(strconv.ParseFloat(strings.TrimSpace(string(output)), 64))
}

// report shows figures without the time of the whole benchmark, which is mostly set-up.
func report(b *testing.B, figures map[string]float64) {
	b.ReportMetric(0, "ns/op")
	for unit, figure := range figures {
		b.ReportMetric(figure, unit)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func run(argv ...string) string {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stderr = os.Stderr
	return strings.TrimSpace(string(must(cmd.Output())))
}

// Each measure runs for about this long.
const measuring = 10 * time.Second

// medianMillis takes 5 to 200 samples. The time of between does not count.
func medianMillis(action, between func()) float64 {
	var samples []time.Duration
	for began := time.Now(); len(samples) < 5 || len(samples) < 200 && time.Since(began) < measuring; {
		start := time.Now()
		action()
		samples = append(samples, time.Since(start))
		if between != nil {
			between()
		}
	}
	slices.Sort(samples)
	return samples[len(samples)/2].Seconds() * 1000
}
