package cli

import (
	"fmt"
	"strings"
	"testing"

	"skerry/node/api"
)

func TestALinkLeadsWhereItsTokenIsTaken(t *testing.T) {
	for want, link := range map[string]api.Link{
		"http://[::1]:80 ; for a browser":  {Listen: "[::1]:80"},
		"-L 127.0.0.1:80:127.0.0.1:80 n1":  {Listen: ":80"},
		"https://n1:443  <nil>":            {Listen: "0.0.0.0:443", TLS: true},
		"https://lab.example:443  <nil>":   {Listen: ":443", TLS: true, Hosts: []string{"lab.example"}},
		"http://10.0.0.1:80  <nil>":        {Listen: "10.0.0.1:80", AllowPlainHTTP: true},
		"serves plain HTTP on 10.0.0.1:80": {Listen: "10.0.0.1:80"},
		"n1 serves no web page":            {},
	} {
		link.Node = "n1"
		link.SignIn = true
		if got := fmt.Sprintln(pageAddress(link)); !strings.Contains(got, want) {
			t.Errorf("%+v gives %s, want %s", link, got, want)
		}
	}
}
