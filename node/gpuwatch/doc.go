// Package gpuwatch finds out what GPUs the node has, and what they are doing.
//
// It has three sources: the kernel's lists of cards, nvidia-smi, and the files that AMD's driver has in sysfs. [Run]
// reads each on a goroutine of its own, and makes two things of the reports. One is the description of the machine,
// which changes seldom and is committed. The other is each card's status, which goes with the heartbeats. On the way
// it shows each reading to the supervisor, which meters the jobs and holds them to their shares.
//
// These must always hold:
//
//   - A source that hangs delays nothing else, and is not read again until it has returned.
//   - What a source has said of a card's size and mode stands while it fails.
//   - A card is called faulty only on evidence about that card. A tool that fails as a whole drains nothing.
//   - A process is called an outsider only when every supervisor has said that it is not its own.
package gpuwatch
