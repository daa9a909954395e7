// Package lab starts test hosts on one Linux machine, and real skerry daemons on them. It needs root.
//
// # Hosts
//
// A [Network] is a set of hosts on one virtual switch. Each [Host] has its own network, UTS and mount namespace, with
// a private /etc/hosts, /run, /dev/shm and /var/tmp. Every other path is shared, as on a cluster's file system.
// A [Cluster] is a network with the skerry binary, a config file and a daemon for each host.
//
// # Commands
//
// A test acts as a user would, with bash scripts on a host. These methods run a script and judge how it ended:
//
//	                         at once         repeated until Timeout
//	it succeeds              Host.Must
//	with exactly this text   Host.Prints     Host.Becomes
//	with these phrases       Host.Says       Host.ComesToSay
//	it fails, with phrases   Host.Refuses
//
// Tests wait for conditions and never sleep. Within a job, `gate FILE` waits until the test creates the file.
// The faults that a test can cause are in faults.go, and those of a slow or lossy link in shaping.go.
//
// # What must hold
//
//   - The machine's own network is never touched, since even the switch is in a namespace of its own.
//   - Nothing outlasts a test. The namespaces have no names, and each lives only as long as one process, which kills
//     all that runs on its host if the test binary dies.
//   - Tests can run in parallel, because each cluster has its own directory and a random name for its cgroups.
package lab
