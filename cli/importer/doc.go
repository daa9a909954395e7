// Package importer is `skerry import`. It turns a slurm.conf, with the topology.conf, gres.conf and cgroup.conf beside
// it and the output of `sacctmgr dump`, into skerry's config file.
//
// The parser (parser.go, dump.go) splits the files into lines of settings. The converter (convert.go) then writes the
// TOML from top to bottom: the cluster's own keys, islands, nodes, partitions, accounts and the scheduling policy. Each
// part has a file of its own. [ReadModel] makes the same file for the sandbox, less all that is about real machines.
//
// # What must hold
//
//   - No setting is dropped in silence. Looking a setting up marks it as used (setting.go), and all that are not
//     marked at the end are listed at the top of the new file (differences.go). So use one only to carry it over, and
//     call markDropped if that turns out to be impossible.
//   - A setting that is absent has Slurm's default. Where skerry cannot do as that says, call differs.
//   - A partition whose restriction cannot be carried over is closed, and a job that Slurm did not hold to its memory
//     is not held to a size that it never named.
//   - A mistake in the input is reported with its file and line, and then what is printed is no config file.
//   - The result is a valid config file. It is parsed before it is printed.
package importer
