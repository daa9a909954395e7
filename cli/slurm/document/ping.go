package document

import (
	"time"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/query"
)

// WritePing writes the document of `scontrol ping`, which says DOWN if no leader answers.
func WritePing(inv *command.Invocation, w *Writer) error {
	began := time.Now()
	answer, err := query.Ping(inv)
	pinged := "UP"
	if err != nil {
		pinged = "DOWN"
	}
	w.Meta.Cluster = answer.Cluster
	return w.Write(Object{"pings": List(Object{
		"hostname": answer.Host,
		"pinged":   pinged,
		"latency":  time.Since(began).Microseconds(),
		"mode":     "primary",
	})})
}
