package config

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func readDoc(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEveryExampleInTheDocsLoads(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md") // The patterns are sound.
	front, _ := filepath.Glob("../../*.md")
	examples := 0
	tomlBlock := regexp.MustCompile("(?s)```toml\n(.*?)```")
	for _, page := range append(pages, front...) {
		for _, block := range tomlBlock.FindAllStringSubmatch(readDoc(t, page), -1) {
			examples++
			if _, err := Parse(page, []byte(block[1])); err != nil {
				t.Errorf("%v\n%s", err, block[1])
			}
		}
	}
	if examples == 0 {
		t.Error("found no examples")
	}
}

func TestTheManualListsEveryKey(t *testing.T) {
	page := readDoc(t, "../../docs/configuration.md")
	top, err := parseDocument([]byte("[[nodes]]\n[partitions.main]\n"))
	if err != nil {
		t.Fatal(err)
	}
	readLocal(top)
	_, _ = readSettings(top)
	for _, table := range top.doc.tables {
		for _, key := range table.knownKeys {
			if !strings.Contains(page, "`"+key+"`") && !regexp.MustCompile(`[\[.]`+key+`[\].]`).MatchString(page) {
				t.Errorf("docs/configuration.md lacks the key %s of %v", key, table.path)
			}
		}
	}
}
