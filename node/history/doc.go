// Package history keeps ended jobs in a bbolt file on each replica, outside memory and raft's snapshots.
// It answers sacct, and any question about a job that has left the queue.
//
// # Rows
//
// A row ([state.Row]) is one ended run of a job. The state numbers the rows 1, 2, 3 and so on as it applies entries,
// so every replica gives a row the same number. That makes it harmless to add a row twice, as a replay of the log
// does, and lets a replica say exactly which rows it lacks. A later row of a run replaces the earlier one, and old
// rows are pruned, so the numbers in the file have holes.
//
// [Store.Add] only collects rows in memory, and [Store.Flush] writes them. Unflushed rows survive a crash because
// replaying the log makes them again. The caller must therefore flush before a snapshot lets raft cut the log.
// A query reads unflushed rows from memory, so it does not wait for a flush.
//
// # Buckets
//
// Numbers in keys and values are big-endian and eight bytes long. Here n is a row's number, and times are in Unix
// seconds.
//
//	bucket  key              value
//	meta    "meta"           the format, the last row's number and the gap (see metadata)
//	meta    "seal"           the id of the last transaction, and the checksum of the metadata
//	rows    n                a checksum, then the row in the wire encoding
//	runs    job id, attempt  n
//	arrays  array id, n      the lowest and the highest index of the row's elements (format 1 wrote nothing)
//	times   0, n             when the job was submitted, when it ended, and its owner's uid
//	times   uid + 1, n       the same again, so that one user's rows lie together
//	users   uid, user name   nothing
//	days    day              the lowest n of a job that ended on that day
//
// The last five are indexes. Each has a second bucket, such as "runs.sums", with the checksums of its items.
//
// # Programs
//
// The row of a batch job names two texts by their digests: its script, and its arguments with what else a rerun needs.
// Each text is stored once for its owner, and no environment is ever stored. Here times are in Unix nanoseconds.
//
//	bucket   key                   value
//	texts    a rising number       a checksum, the uid, the digest and the text
//	digests  uid, digest           that number, the text's bytes, and the latest end and highest n of its rows
//	ages     uid, that end, digest the text's bytes
//	owners   uid                   the bytes of all the user's texts
//
// The last three are indexes too. A text goes when [Store.PruneScripts] finds it old, or when its owner has too many
// bytes, so a row may outlive its texts. Texts travel with the rows of [Store.Rows], and are not salvaged.
//
// # The catalog
//
// Decoding a million rows takes many seconds, which is too long for the web page's searches and sums. So the bucket
// "catalog" has a [Summary] of each row, about 100 bytes, in blocks of 256 numbers that [Store.Scan] reads in one go.
// A change to a row drops its block, and each flush makes some of those that are missing. A scan makes do with the
// rows where a block is missing, so the catalog changes how long an answer takes and never what it is.
//
// # The gap
//
// The gap is one range of numbers in which the store may lack rows. It opens or widens when a snapshot skips entries
// that this replica never applied, when the disk is full for so long that unflushed rows no longer fit in memory,
// and when the file is damaged. The caller closes it by passing [Store.Rows] of another replica to [Store.Fill].
// If no replica has the whole range, the caller collects the [Store.SurvivingRows] of each, and gives up on the rest
// with [Store.Abandon].
//
// # Damage
//
// bbolt has no checksums for its data and trusts every size and link, so this package checks what it reads: the
// structure of pages, each row's checksum and each index's checksums. [Store.Verify] reads the whole file in the same
// way. A damaged file is never repaired. It refuses all further use, and the next flush sets it aside under another
// name and starts an empty file whose gap is every row. The file that was set aside is read again only if no replica
// has a whole copy; the rows whose checksums still hold are then salvaged from its raw pages.
//
// # What must hold
//
//   - An answer is whole or it is an error. While there is a gap, queries fail with [ErrIncomplete].
//   - Each row up to the last number is in the file, in memory or in the gap, unless it was replaced, pruned or
//     abandoned.
//   - Rows, their index items and the metadata are written in one transaction, so a power cut leaves them in step.
//   - The file holds at most one row of each run, and that is the one with the highest number.
//   - A row that [Store.Rewind] dropped never comes back, since its number now belongs to another row.
//   - A release that keeps no checksums of indexes may have written the file in between. That is not damage.
//
// # Locks
//
// The order is Store.salvageMu, Store.writeMu, Store.mu, file.mu. The last two are never held during I/O, so adding
// a row does not wait for the disk.
package history
