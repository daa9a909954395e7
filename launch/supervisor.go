package launch

import (
	"fmt"
	"os"
)

// SupervisorName is the argv[0] under which the binary must call Supervise.
const SupervisorName = "skerry-supervisor"

// Supervise is the supervisor's main function. It takes the arguments after argv[0].
func Supervise(args []string) int {
	fmt.Fprintln(os.Stderr, "this build cannot supervise jobs yet")
	return 1
}
