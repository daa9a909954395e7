// Package shmwatch measures the memory that files in /dev/shm hold outside this node's running jobs.
//
// Such files outlive their job, and some are kept on purpose, so nothing here removes one. The scheduler books that
// much less of the node instead.
//
// The file system says at once how much it holds in all. What takes work is to tell which part is the running jobs'
// own, and so is within what they have booked. scan.go lists the files, attribute.go decides, and a [Watcher] repeats
// that in a goroutine of its own.
//
// These must always hold:
//
//   - Only [Watcher.Run] reads a directory or asks the supervisor. The other methods are quick, and the agent calls
//     them with its lock held.
//   - A run's files count from the moment of its end, so the leader hears of them no later than of that end.
//   - A change that is too small to matter is not reported, since each report of one starts a pass.
//   - Nothing is named that another user could not list.
package shmwatch
