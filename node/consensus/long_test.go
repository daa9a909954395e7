//go:build long

package consensus

const powerCuts = 200
