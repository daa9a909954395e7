// Package importer is `skerry import`. It turns a slurm.conf, with the topology.conf and gres.conf beside it, into
// skerry's config file.
//
// The parser (parser.go) splits the files into lines of settings. The converter (convert.go) then writes the TOML
// from top to bottom: the cluster's own keys, islands, nodes, partitions and the scheduling policy. Each part has a
// file of its own. [ReadModel] makes the same file for the sandbox, less all that is about real machines.
//
// # What must hold
//
//   - No setting is dropped in silence. Looking a setting up marks it as used (setting.go), and all that are not
//     marked at the end are listed in the new file's comments (unused.go). So look one up only to carry it over, and
//     call markDropped if that turns out to be impossible.
//   - A mistake in the input is reported with its file and line, and then nothing is printed.
//   - The result is a valid config file. It is parsed before it is printed.
package importer
