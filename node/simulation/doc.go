// Package simulation holds only tests. They drive the real state, leader logic,
// scheduler and agent logic from a seed, on a fake clock, log, network and launcher,
// and check skerry's promises after every step.
//
// To replay one seed with its story:
//
//	go test ./node/simulation -v -run 'TestPromises/seed_17$' -story
package simulation
