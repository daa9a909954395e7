package attend

import (
	"fmt"
	"os"
)

// Srun runs a step, and returns srun's exit status.
func Srun(SrunOrder) int { return notYetBuilt("srun") }

// Salloc runs a command inside a new allocation, and returns salloc's exit status.
func Salloc(SallocOrder) int { return notYetBuilt("salloc") }

func notYetBuilt(name string) int {
	fmt.Fprintf(os.Stderr, "%s: error: not yet built\n", name)
	return 1
}
