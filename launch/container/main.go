package container

import (
	"encoding/json"
	"fmt"
	"os"
)

// Options is what the helper gets from the binary's main function.
type Options struct {
	// Commands lists the names under which the binary is a command.
	Commands []string
	// Socket is where those commands reach the daemon.
	Socket string
}

// Main is the helper's main function. It takes the arguments after argv[0], and returns the exit status.
func Main(args []string, options Options) int {
	switch {
	case len(args) == 1 && args[0] == startVerb:
		if err := start(options); err != nil {
			send(message{Error: err.Error()})
			return 1
		}
		return 0
	case len(args) == 3 && args[0] == holdVerb:
		fmt.Fprintln(os.Stderr, hold(args[1], args[2], options))
		return 1
	case len(args) == 1 && args[0] == exitVerb:
		return 0
	}
	fmt.Fprintln(os.Stderr, HelperName+" is started for a job with --container-image, not by hand")
	return 1
}

func send(m message) {
	_ = json.NewEncoder(os.Stdout).Encode(m) // A supervisor that no longer reads is about to kill this process.
}

func notify(format string, args ...any) { send(message{Notice: fmt.Sprintf(format, args...)}) }
