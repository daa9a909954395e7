package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The config blocks of these pages are loaded by TestEveryExampleInTheDocsLoads, in node/config.
func TestEveryRelativeLinkInTheDocsResolves(t *testing.T) {
	t.Parallel()
	link := regexp.MustCompile(`\]\(([^)\s]+)|(?m)^\[[^\]]+\]: +(\S+)|(?:src|href)="([^"]+)"`)
	checked := 0
	for _, pattern := range []string{"../*.md", "../*/*.md", "../*/*/*.md"} {
		pages, _ := filepath.Glob(pattern) // The patterns are sound.
		for _, page := range pages {
			withoutCode := regexp.MustCompile("`[^`\n]*`").ReplaceAllString(prose(t, page), "")
			for _, match := range link.FindAllStringSubmatch(withoutCode, -1) {
				target := strings.Join(match[1:], "")
				if strings.Contains(target, ":") {
					continue
				}
				checked++
				name, anchor, _ := strings.Cut(target, "#")
				path := page
				if name != "" {
					path = filepath.Join(filepath.Dir(page), name)
				}
				if _, err := os.Stat(path); err != nil {
					t.Errorf("%s links to %s, which does not exist", page, target)
				} else if anchor != "" && filepath.Ext(path) == ".md" &&
					!slices.Contains(anchors(prose(t, path)), anchor) {
					t.Errorf("%s links to %s, which has no such heading", page, target)
				}
			}
		}
	}
	if checked == 0 {
		t.Error("found no links")
	}
}

// prose is a page without its blocks of code.
func prose(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile("(?s)```.*?```").ReplaceAllString(string(text), "")
}

// anchors names a page's headings as Markdown viewers do.
func anchors(text string) (names []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ +(.*)`).FindAllStringSubmatch(text, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}
