package node

import (
	"context"
	"fmt"
	"net"
	"time"

	"skerry/job/wake"

	"skerry/node/api"
	"skerry/node/web"
)

// servePage keeps trying, since the address may come up late. Jobs matter more, so a failure never stops the daemon.
func (d *daemon) servePage(ctx context.Context, address string) {
	for ; address != "" && ctx.Err() == nil; wake.After(ctx, 5*time.Second) {
		listener, err := net.Listen("tcp", address)
		if err == nil {
			d.pageTrouble.Store(nil)
			err = web.Serve(ctx, listener, api.Client{Socket: d.Socket})
		}
		if err != nil && d.pageTrouble.Swap(new(fmt.Sprintf("%s serves no web page (%v); see listen under [web]", d.Name, err))) == nil {
			d.Log.Warn("the web page is not served", "error", err)
		}
	}
}
