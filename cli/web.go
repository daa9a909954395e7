package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"github.com/urfave/cli/v3"

	"skerry/node/api"
)

func webCommand() *cli.Command {
	return &cli.Command{
		Name:  "web",
		Usage: "print a link that signs you in to the web page",
		Description: "The link works once, within 10 minutes. Whoever opens it first can act as you, " +
			"so do not pass it on.",
		Flags: []cli.Flag{
			&cli.StringFlag{
				Name:    "address",
				Usage:   "the `URL` at which your browser reaches the page, as through a proxy or a tunnel",
				Sources: cli.EnvVars("SKERRY_WEB"),
			},
		},
		Action: runWeb,
	}
}

func runWeb(ctx context.Context, cmd *cli.Command) error {
	address := cmd.String("address")
	if address != "" && !isPageAddress(address) {
		return fmt.Errorf("%.60q is not the page's address; write one like https://lab.example/skerry/", address)
	}
	link, err := api.SignInLink.Do(ctx, api.Local(), api.None{})
	if err != nil {
		return err
	}
	var hint string
	if address == "" {
		address, hint, err = pageAddress(link)
		if err != nil {
			return err
		}
	}
	// A browser sends nothing after the # to any server, so neither a log nor a chat's preview gets the token.
	fmt.Printf("%s/sign-in#%s\n", strings.TrimSuffix(address, "/"), link.Token)
	fmt.Fprintf(os.Stderr, "skerry: this link signs you in as %s, once and within %.0f minutes%s\n",
		link.User, api.LinkLifetime.Minutes(), hint)
	return nil
}

func isPageAddress(text string) bool {
	address, err := url.Parse(text)
	if err != nil {
		return false
	}
	isHTTP := address.Scheme == "http" || address.Scheme == "https"
	return isHTTP && address.Host != "" && !strings.ContainsAny(text, "?#")
}

// pageAddress says where this node takes the link. The hint is empty, or goes on from a sentence about the link.
func pageAddress(link api.Link) (address, hint string, err error) {
	host, port, err := net.SplitHostPort(link.Listen)
	if err != nil {
		return "", "", fmt.Errorf("%s serves no web page; name a node's that does with --address, "+
			"or ask an admin to set listen and sign_in under [web]", link.Node)
	}
	if !link.SignIn {
		return "", "", errors.New("nobody can sign in to the page of " + link.Node +
			"; ask an admin to set sign_in = true under [web]")
	}
	ip, _ := netip.ParseAddr(host) // A name is neither of the two kinds below.
	isEveryAddress := host == "" || ip.IsUnspecified()
	isLoopback := host == "localhost" || ip.IsLoopback()
	takesOthersTokens := link.TLS || link.AllowPlainHTTP
	switch {
	case isLoopback:
	case !takesOthersTokens && isEveryAddress:
		host = "127.0.0.1"
		isLoopback = true
	case !takesOthersTokens:
		return "", "", fmt.Errorf("%s serves plain HTTP on %s, where others could read a link; "+
			"ask an admin to set tls_cert and tls_key under [web]", link.Node, link.Listen)
	case len(link.Hosts) > 0:
		host = withoutPort(link.Hosts[0])
	case isEveryAddress:
		host = link.Node
	}
	hostAndPort := net.JoinHostPort(host, port)
	if isLoopback {
		hint = fmt.Sprintf("; for a browser on another machine, first run there: ssh -N -L %s:%[1]s %s",
			hostAndPort, link.Node)
	}
	if link.TLS {
		return "https://" + hostAndPort, hint, nil
	}
	return "http://" + hostAndPort, hint, nil
}

func withoutPort(name string) string {
	if host, _, err := net.SplitHostPort(name); err == nil {
		return host
	}
	return name
}
