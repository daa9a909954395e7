//go:build long

package raftlog

const powerCuts = 300
