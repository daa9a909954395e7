package debug

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Every secret in these files has the marker in it, however it is spelt.
const (
	marker = "TOPSECRET"
	secret = marker + "0123456789abcdefghijklmnopqrstuvwx="
	peers  = "peers = \"n[1-3]\"\n"
)

func TestNoFormOfASecretIsDescribed(t *testing.T) {
	commands := `mail_command = "curl smtp://ann:TOPSECRET@mail"
		[[nodes]]
		prolog = "/opt/TOPSECRET/prolog"
		health_command = "check --token TOPSECRET"`
	cases := []struct {
		name, text string
		mode       os.FileMode
		want       string // It is in the description or in the error.
	}{
		{"plain", peers + `secret = "` + secret + `"`, 0o600, "secret = (hidden)"},
		{"quoted key", peers + `"\u0073ecret" = '''` + "\n" + secret + `'''`, 0o600, "peers = n1, n2, n3"},
		{"comment", "# secret = " + secret + "\nkill_wait = \"9s\" # " + secret, 0o600, "kill_wait = 0:09"},
		{"secret file", peers + `secret_file = "key"`, 0o644, "secret = (hidden)"},
		{"commands", commands, 0o600, "nodes[1].health_command = (hidden)"},
		{"address", `web.listen = "TOPSECRET@n1:80"`, 0o600, "web.listen = (hidden)@n1:80"},
		{"readable by all", peers + `secret = "` + secret + `"`, 0o644, "port = 7680"},
		{"secret for a path", peers + `secret_file = "` + secret + `"`, 0o600, "or its secret_file has a fault"},
		{"secret for a key", "\n" + secret + "1", 0o600, "a fault in line 2"},
		{"secret for a port", `port = "` + secret + `"`, 0o600, "a fault in line 1"},
	}
	for _, c := range cases {
		dir := t.TempDir()
		path := filepath.Join(dir, "skerry.toml")
		if err := os.WriteFile(path, []byte(c.text), c.mode); err != nil {
			t.Fatal(err)
		}
		if err := os.Chmod(path, c.mode); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, "key"), []byte(secret), 0o600); err != nil {
			t.Fatal(err)
		}
		text, err := describeConfig(path)
		said := string(text)
		if err != nil {
			said += err.Error()
		}
		if strings.Contains(said, marker) || !strings.Contains(said, c.want) {
			t.Errorf("%s: want %q and no secret in:\n%s", c.name, c.want, said)
		}
	}
}

func TestPartsThatHangOrFailAreNamedAndTheRestIsSaved(t *testing.T) {
	ctx, expire := context.WithCancelCause(t.Context())
	failing := func(context.Context) (files, error) { return files{"half": nil}, errors.New("broken") }
	result := make(chan fetched, 1)
	saved := collect(ctx, []part{{name: "a", fetch: failing}, {name: "b", fetch: failing}})
	if lines := saved.missingLines(); !slices.Equal(lines, []string{"a, b: broken"}) || len(saved.files) != 1 {
		t.Errorf("got %q and %v", lines, saved.files)
	}

	hanging := func(context.Context) (files, error) {
		expire(errors.New("late"))
		<-t.Context().Done()
		return nil, nil
	}
	saved = collect(ctx, []part{{name: "c", fetch: hanging}})
	if lines := saved.missingLines(); !slices.Equal(lines, []string{"c: late"}) {
		t.Errorf("got %q", lines)
	}
	for range 100 {
		result <- fetched{}
		if err := await(ctx, result).err; err != nil {
			t.Fatalf("a part that was ready is lost to the deadline: %v", err)
		}
	}
}

func TestALinkIsNotFollowed(t *testing.T) {
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(link+".target", link); err != nil {
		t.Fatal(err)
	}
	if err := writeNewFile(link, nil); err == nil || !strings.Contains(err.Error(), "is not replaced") {
		t.Errorf("got %v", err)
	}
}
