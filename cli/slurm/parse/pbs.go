package parse

import (
	"fmt"
	"strings"

	"skerry/job"
)

// PBSRef reads a job's id as PBS writes it: 42, 42[] for an array, or 42[3] for an element. It passes over the name
// of a server, as in 42.head.
func PBSRef(text string) (job.Ref, error) {
	id, _, _ := strings.Cut(text, ".")
	id = strings.Replace(strings.TrimSuffix(id, "[]"), "[", "_[", 1)
	ref, err := job.ParseRef(id)
	if err != nil {
		return ref, fmt.Errorf("illegally formed job identifier %.40q; write one like 42, 42[] or 42[3]", text)
	}
	return ref, nil
}
