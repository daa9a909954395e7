package node

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"skerry/internal/wake"

	"skerry/node/api"
	"skerry/node/web"
)

// servePage keeps trying, since the address may come up late. Jobs matter more, so a failure never stops the daemon.
func (d *daemon) servePage(ctx context.Context, address string) {
	for ; address != "" && ctx.Err() == nil; wake.After(ctx, 5*time.Second) {
		listener, err := net.Listen("tcp", address)
		if err == nil {
			d.pageTrouble.Store(nil)
			err = web.Serve(ctx, listener, api.Client{Socket: d.Socket}, d.pageHosts)
		}
		if err != nil && d.pageTrouble.Swap(new(fmt.Sprintf("%s serves no web page (%v); see listen under [web]", d.Name, err))) == nil {
			d.Log.Warn("the web page is not served", "error", err)
		}
	}
}

// pageHosts lists the names and addresses under which the page is served.
func (d *daemon) pageHosts() []string {
	local := &d.started.Local
	hostname, _ := os.Hostname() // The daemon would not have started without it.
	hosts := slices.Concat([]string{d.Name, hostname, local.WebListen}, local.WebHosts, local.Peers)
	for _, member := range d.member.Status().Members {
		hosts = append(hosts, member.Name, member.Addr)
	}
	return hosts
}
