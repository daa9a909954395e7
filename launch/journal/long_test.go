//go:build long

package journal

const (
	powerSeeds   = 20
	damageStride = 97
)
