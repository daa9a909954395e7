// Package node is the daemon that runs on every node. It only makes its parts, connects them, starts them and stops
// them. Each part is a package beneath it, and none of those imports this one.
//
// A command's call comes in through socket. Package route has it answered here, by the leader (forward), or by a job's
// node (peer and logs). Beneath that, consensus keeps the cluster's log and replica applies it to the state. While
// this node is elected, leader decides for the cluster, and tells notify and joblog of each change to a job. On every
// node, agent has the supervisor run what the leader assigns.
//
// [Serve] owns the goroutine of each part, and waits for all but the one that watches the config file.
// Jobs belong to the supervisor, and so outlive the daemon.
package node
