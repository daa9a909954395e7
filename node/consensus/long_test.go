//go:build long

package consensus

const (
	powerCuts      = 200
	cutsPerCluster = 20
)
