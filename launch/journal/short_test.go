//go:build !long

package journal

const (
	powerSeeds   = 2
	damageStride = 997
)
