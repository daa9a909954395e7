// Package usage works out what jobs were allocated and what they used, for one run and summed over a period.
// It does no I/O and reads no clock, so the callers supply the runs and the time.
//
//   - [Of] and [EfficiencyOf] describe one run, for sacct, seff and `skerry show`.
//   - [Clip] gives the part of a run that lies in a [Period], as a [Total] of CPU-hours and the like.
//   - [Accumulator] adds those up by user, month or any other [Dimension], and [Down] adds up the time that nodes
//     were out of service, for sreport and `skerry usage`.
//
// The hours of adjoining periods add up to the hours of the whole. A run that has not ended counts as allocated up to
// now, but counts for no efficiency in a Total, since what it used is not yet known.
package usage
