//go:build !long

package consensus

const (
	powerCuts      = 5
	cutsPerCluster = 5
)
