// Package simulation holds only tests. They drive the real state, scheduler, leader.Core and agent.Core from a seed,
// on a fake clock, log, network and launcher, and check skerry's promises after every entry. Everything runs on one
// goroutine and draws on one random source, so a seed always gives the same result.
//
// The -seeds flag sets how many seeds run: 200 by default, or 40 with -short. To replay one seed and log what happens:
//
//	go test ./node/simulation -v -run 'TestPromises/seed_17$' -story
package simulation
