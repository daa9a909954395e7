package node

// This file starts the web page, which package web serves.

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

const pageRetryPause = 5 * time.Second

// servePage serves the web page until ctx ends, if the config file asks for one. It keeps trying after a failure,
// since the address may come up late. Jobs matter more than the page, so it never stops the daemon.
func (d *daemon) servePage(ctx context.Context) {
	address := d.fileAtStart.Local.WebListen
	if address == "" {
		return
	}
	for ctx.Err() == nil {
		if err := d.listenAndServePage(ctx, address); err != nil {
			problem := fmt.Sprintf("%s serves no web page (%v); see listen under [web]", d.Name, err)
			if earlier := d.pageProblem.Swap(&problem); earlier == nil {
				d.log.Warn("the web page is not served", "error", err)
			}
		}
		wake.After(ctx, pageRetryPause)
	}
}

func (d *daemon) listenAndServePage(ctx context.Context, address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	d.pageProblem.Store(nil)
	return web.Serve(ctx, listener, api.Client{Socket: d.Socket}, d.pageHosts)
}

// pageHosts lists the names and addresses under which the page is served.
func (d *daemon) pageHosts() []string {
	local := &d.fileAtStart.Local
	hostname, _ := os.Hostname() // The daemon would not have started without it.
	hosts := slices.Concat([]string{d.Name, hostname, local.WebListen}, local.WebHosts, local.Peers)
	for _, member := range d.member.Status().Members {
		hosts = append(hosts, member.Name, member.Addr)
	}
	return hosts
}
