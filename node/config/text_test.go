package config

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const awkwardText = `
keep_history = "0h6m"
kill_wait = "1.5s"
node_timeout = "1h30m"
default_memory = "none"
mail_command = """send -s 'two words' "it's" a\\\\b '#' '' """
[licenses]
"ansys@a.b" = 0
[[nodes]]
[[nodes]]
names = "n3,n1,n2,c[08-11]"
memory = "1.0001K"
swap = "0%"
features = []
prolog = ""
health_command = "test \"\u001b\t\u00e9\""
gpu_memory = { "RTX 4090" = "24564M", a100 = "80G" }
resources = { fpga = 0 }
workstation = true
[accounts.zoo]
budget = { cpu_hours = 0.5, gpu_hours = 0, per = "year" }
[accounts.ant]
[limits]
gpus = ["unlimited", "a100:2"]
memory = "unlimited"
[limits.users."ann.lee"]
[partitions.p]
priority = -1
limits.groups.lab.cpus = 0
`

func TestTheTextOfSettingsReadsBackAsTheSame(t *testing.T) {
	texts := []string{"", fullText(t), awkwardText}
	pages, _ := filepath.Glob("../../docs/*.md") // The pattern is sound.
	for _, page := range pages {
		for _, block := range regexp.MustCompile("(?s)```toml\n(.*?)```").FindAllStringSubmatch(readDoc(t, page), -1) {
			texts = append(texts, block[1])
		}
	}
	for _, text := range texts {
		want := mustParse(t, text).Settings
		written := want.Text()
		want.Webhooks = nil
		want.AdminWebhook = ""
		if got := mustParse(t, written).Settings; got.Digest() != want.Digest() {
			t.Errorf("%s\nwas written as\n%s\nwhich differs in %q", text, written, Differences(&want, &got))
		}
	}
}

const privateText = `
mail_command = "send hush"
[[nodes]]
reboot_command = "ipmi -P hush"
[notify]
webhooks = "https://chat.example/hush-prefix"
admin_webhook = "https://chat.example/hush-admin"
`

func TestTheTextOfSettingsHasNothingThatIsHidden(t *testing.T) {
	settings := mustParse(t, privateText).Settings
	if text := settings.Text(); strings.Contains(text, "chat.example") || !strings.Contains(text, "# admin_webhook") {
		t.Errorf("the whole text is:\n%s", text)
	}
	public := settings.Public().Text()
	if got := mustParse(t, public).Settings; strings.Contains(public, "hush") || got.Node("n1").RebootCommand != "" {
		t.Errorf("the public text is:\n%s", public)
	}
	if lines := strings.Join(Differences(&Settings{}, &settings), "\n"); strings.Contains(lines, "chat.example") {
		t.Errorf("the differences are:\n%s", lines)
	}
}

func TestAFileWithTheAdminsWebhookMustBePrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "skerry.toml")
	if err := os.WriteFile(path, []byte(privateText), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(path); err != nil {
		t.Fatal(err)
	}
	if err := os.Chmod(path, 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(path); err == nil || !strings.Contains(err.Error(), "chmod 600") {
		t.Errorf("loading it gave %v", err)
	}
}
