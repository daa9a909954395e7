package node

import "skerry/node/logs"

// ReaderName is the program name under which the binary must run [Read].
const ReaderName = logs.ReaderName

// Read is the main function of the process that reads a job's output for the daemon.
func Read(args []string) int { return logs.Read(args) }
