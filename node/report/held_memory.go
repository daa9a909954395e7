package report

import (
	"fmt"

	"skerry/job"
	"skerry/node/api"
)

// addHeldMemory names the files in a node's /dev/shm, if they keep a job waiting. Some are kept there on purpose, so
// they are no problem otherwise.
func (l *problemList) addHeldMemory(n *api.Node) {
	if !n.HeldMemoryInWay {
		return
	}
	what := fmt.Sprintf("files in /dev/shm hold %s of memory outside any job, which keeps a job waiting",
		n.HeldMemory.Bytes)
	var files []string
	rest := n.HeldMemory.Bytes
	for _, f := range n.HeldMemory.Files {
		files = append(files, fmt.Sprintf("%s (%s, %s)", f.Path, f.User, f.Bytes))
		rest -= f.Bytes
	}
	if len(files) > 0 {
		if rest > n.HeldMemory.Bytes/10 { // The total is reported only roughly.
			files = append(files, fmt.Sprintf("others (%s)", rest))
		}
		what += ": " + job.JoinWords(files, "and")
	}
	l.addOn(kindNode, n.Name, job.Printable(what),
		"have their owners remove those that are not needed; skerry leaves them alone")
}
