// Package bench measures the built binary on test hosts, and Slurm beside it where that is installed.
// `make bench` runs it, and docs/performance.md has the method and the figures.
package bench
