package node

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"skerry/job/wake"
)

// tendHeap collects a large heap more often than Go would, which lets it double: the leader shares its node with jobs.
func tendHeap(ctx context.Context) {
	const garbage, leastPercent = 64 << 20, 25
	// An idle node would keep the garbage of joining for minutes.
	defer time.AfterFunc(30*time.Second, debug.FreeOSMemory).Stop()
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for set := 100; os.Getenv("GOGC") == "" && ctx.Err() == nil; wake.After(ctx, 2*time.Second) {
		metrics.Read(live)
		if percent := max(leastPercent, int(100*garbage/max(garbage, live[0].Value.Uint64()))); percent != set {
			set = percent
			debug.SetGCPercent(percent)
		}
	}
}
