// Package meter measures what a run and its steps use, and explains a kill for memory.
//
// A [Run] takes a sample of all its steps once a second, and whenever it is asked. A [Step] is also read at its end,
// and learns from the exit of each task what no cgroup can tell. Figures come from the cgroups where the node has the
// controller, and otherwise from /proc. Without a memory controller, the meter also enforces the limit on memory.
//
// The peak of memory leaves out the page cache, which the kernel's own peak includes. It is an estimate, which
// memory.go explains.
//
// One lock, that of the Run, guards it and all of its Steps. It is held during readings, which can be slow, and
// during every callback but RunConfig.OnSample. So a callback may take other locks, and no method of this package may
// be called under those.
package meter
