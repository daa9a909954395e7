package node

// This file starts the web page, which package web serves.

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"skerry/internal/wake"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/token"
	"skerry/node/web"
)

const pageRetryPause = 5 * time.Second

// servePage serves the web page until ctx ends, if the config file asks for one. It keeps trying after a failure,
// since the address may come up late. Jobs matter more than the page, so it never stops the daemon.
func (d *daemon) servePage(ctx context.Context) {
	address := d.fileAtStart.Local.Web.Listen
	if address == "" || d.WithoutPage {
		return
	}
	for ctx.Err() == nil {
		if err := d.listenAndServePage(ctx, address); err != nil {
			problem := fmt.Sprintf("%s serves no web page (%v); see [web] in its config file", d.Name, err)
			if earlier := d.pageProblem.Swap(&problem); earlier == nil {
				d.log.Warn("the web page is not served", "error", err)
			}
		}
		wake.After(ctx, pageRetryPause)
	}
}

func (d *daemon) listenAndServePage(ctx context.Context, address string) error {
	file := &d.fileAtStart.Local.Web
	tlsConfig, err := newTLSConfig(file)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	d.pageProblem.Store(nil)
	options := web.Options{
		Client:    api.Client{Socket: d.Socket},
		Hosts:     d.pageHosts,
		TLS:       tlsConfig,
		Log:       d.log,
		SignIn:    file.SignIn,
		Private:   file.Private,
		Transport: token.Transport{AllowPlainHTTP: file.AllowPlainHTTP},
	}
	if file.SignIn && d.REST != nil {
		options.REST = d.REST(options.Client, options.Transport)
	}
	return web.Serve(ctx, listener, options)
}

// newTLSConfig returns nil if the file names no certificate. The files are read for each connection, so that a
// renewed certificate needs no restart.
func newTLSConfig(file *config.Web) (*tls.Config, error) {
	if file.TLSCert == "" {
		return nil, nil
	}
	load := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(file.TLSCert, file.TLSKey)
		return &pair, err
	}
	if _, err := load(nil); err != nil {
		return nil, fmt.Errorf("reading tls_cert and tls_key: %w", err)
	}
	return &tls.Config{GetCertificate: load}, nil
}

// pageHosts lists the names and addresses under which the page is served.
func (d *daemon) pageHosts() []string {
	local := &d.fileAtStart.Local
	hostname, _ := os.Hostname() // The daemon would not have started without it.
	hosts := slices.Concat([]string{d.Name, hostname, local.Web.Listen}, local.Web.Hosts, local.Peers)
	for _, member := range d.member.Status().Members {
		hosts = append(hosts, member.Name, member.Addr)
	}
	return hosts
}
