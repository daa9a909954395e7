//go:build !long

package launch

const (
	powerSeeds = 2
	harmStride = 997
)
