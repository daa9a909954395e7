package slurm

import (
	"strings"

	"skerry/job"
)

// narrowToOwnElement lets an element of an array mean itself by its own $SLURM_JOB_ID. One element has
// the array's id, and without this would act on them all. It can still name them all, as "ID_*".
// The text is what the references were read from. It reports whether it changed any.
func (c *call) narrowToOwnElement(refs []job.Ref, text string) (narrowed bool) {
	id := c.getenv("SLURM_JOB_ID")
	if id != c.getenv("SLURM_ARRAY_JOB_ID") {
		return false
	}
	own, err := job.ParseRef(id + "_" + c.getenv("SLURM_ARRAY_TASK_ID"))
	if err != nil {
		return false // This is no element of an array.
	}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(", =.", r) }) {
		if word == id+"_*" {
			return false
		}
	}
	for i := range refs {
		if refs[i].ID == own.ID && len(refs[i].Indexes) == 0 {
			refs[i].Indexes = own.Indexes
			narrowed = true
		}
	}
	return narrowed
}
