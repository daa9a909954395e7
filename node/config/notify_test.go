package config

import (
	"strings"
	"testing"
)

const somePrefixes = `[notify]
webhooks = ["https://Chat.example/hooks", "http://chat.example:8065/a/b/", "https://[::1]:443"]`

func TestAURLIsMatchedOnceCleaned(t *testing.T) {
	settings := mustParse(t, somePrefixes).Settings
	for address, want := range map[string]string{
		"https://chat.example/hooks":                 "https://chat.example/hooks",
		"HTTPS://CHAT.example:0443/hooks/Key/":       "https://chat.example/hooks/Key/",
		"https://chat.example//x/%2E%2e/hooks/./key": "https://chat.example/hooks/key",
		"https://chat.example/%68ooks/key?thread=1":  "https://chat.example/hooks/key?thread=1",
		"https://chat.example/hooks/a%3Fb":           "https://chat.example/hooks/a%3Fb",
		"http://chat.example:8065/a/b/key":           "http://chat.example:8065/a/b/key",
		"https://[::1]/key":                          "https://[::1]/key",
	} {
		if got, err := settings.AllowedWebhook(address); got != want {
			t.Errorf("%s gives %q and %v, want %s", address, got, err, want)
		}
	}
}

func TestAnyOtherURLIsRefusedWithoutBeingQuoted(t *testing.T) {
	settings := mustParse(t, somePrefixes).Settings
	for _, address := range []string{
		"http://chat.example/hooks/hush", "http://chat.example:443/hooks/hush", "https://chat.example:80/hooks/hush",
		"https://chat.example:4430/hooks/hush", "https://chat.example:99999/hooks/hush", "https://[::1]:8443/hush",
		"https://chat.example.hush.example/hooks/", "https://chat.example@hush.example/hooks/",
		"https://hush@chat.example/hooks/", "https://chat.example./hooks/hush", "https://chat.examp1e/hooks/hush",
		"https://chat.example/hookshush", "https://chat.example/Hooks/hush", "https://chat.example/?/hooks/hush",
		"https://chat.example/hooks/../hush", "https://chat.example/hooks/%2e%2E/hush",
		"https://chat.example/hooks/..%2Fhush", "https://chat.example/hooks%2fhush",
		"https://chat.example/hooks/..;/hush",
		"https://chat.example/hooks/%252e%252e/hush", `https://chat.example/hooks/..\hush`,
		"https://chat.example/hooks/..%5chush", "https://chat.example/hooks/%00hush",
		"https://chat.example/hooks/%hush",
		"https://chat.example/hooks/hush#a", "https://chat.example/hooks/hush,ann",
		"ann https://chat.example/hooks/hush",
		"https://chat.example/hooks/hush\n", "https://chät.example/hooks/hush", "https:chat.example/hooks/hush",
		"https:///hooks/hush", "ftp://chat.example/hooks/hush", "http://chat.example:8065/a/hush",
	} {
		got, err := settings.AllowedWebhook(address)
		if err == nil || !strings.Contains(err.Error(), "`webhooks`") || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q gives %q and %v", address, got, err)
		}
	}
	if _, err := Default().Settings.AllowedWebhook("https://chat.example/hooks"); err == nil {
		t.Error("a URL is allowed by default")
	}
}

func TestAPrefixIsNeverQuoted(t *testing.T) {
	for _, prefix := range []string{"hush.example/", "https://a:hush@b/", "https://b/?hush", "https://b/%hush"} {
		_, err := Parse("f", []byte("[notify]\nwebhooks = '"+prefix+"'"))
		if err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s gives %v", prefix, err)
		}
	}
	before := &mustParse(t, "[notify]\nwebhooks = 'https://hush.example/a'").Settings
	after := &mustParse(t, "[notify]\nwebhooks = 'https://hush.example/b'").Settings
	for _, lines := range [][]string{Differences(before, after), PublicDifferences(before, after)} {
		if len(lines) != 1 || !strings.HasPrefix(lines[0], "~ notify.webhooks") || strings.Contains(lines[0], "hush") {
			t.Errorf("the differences are %q", lines)
		}
	}
}
