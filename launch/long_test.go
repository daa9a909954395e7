//go:build long

package launch

const (
	powerSeeds = 20
	harmStride = 97
)
