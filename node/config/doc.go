// Package config reads and checks skerry's one config file.
//
// A file has two parts. [Local] says how this machine joins the cluster, and never leaves the machine. [Settings] are
// the same for the whole cluster, and take effect only once they are committed, by founding or by `skerry reload`.
//
// # How a file is read
//
// [Load] and [Parse] decode the TOML into a tree of tables (document.go, table.go). One function for each part of the
// file, such as readSettings or readPartition, then asks a table for its keys with the readers in values.go. A reader
// returns no error. It records the error in the document and returns nothing, and the user is shown the error on the
// earliest line. A table remembers which keys it was asked for, and any other key is reported as unknown. So there is
// no list of the valid keys: a key becomes valid by being read.
//
// # What must hold
//
//   - Settings are stored in the raft log, so their json tags are part of the format, and a new field needs a format
//     tag (see package wire).
//   - The state resolves a node's settings as it applies entries, so [Settings.Node], [Settings.Locate] and their
//     variants for format 1 must give the same answer in every release.
//   - The work of reading a file is bounded by the limits in bounds.go, whatever the file holds.
//   - Neither an error nor a list of differences holds the secret.
//
// # Adding a key
//
// Add a field, read it in the function for its part of the file, name it in keys.go, and describe it in
// docs/configuration.md. The tests in fields_test.go fail until each list of fields here has taken the new one in.
package config
