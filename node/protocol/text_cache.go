package protocol

import "slices"

// A node keeps the scripts and environments that it was last sent, so that each element of an array need not bring
// them again. The leader keeps a list of them too, within half of these limits. So a node nearly always has what the
// leader thinks it has, even if it has taken in messages that the leader gave up on.
const (
	maxCachedTexts = 64
	maxCachedBytes = 32 << 20
)

// MinCachedText is the length from which a script or an environment is worth sending by its digest.
const MinCachedText = 1 << 10

// TextCache holds the scripts and environments that were used last, by their digests.
type TextCache struct {
	maxTexts, maxBytes int
	texts              []cachedText // The one that was used last is at the end.
	bytes              int
}

type cachedText struct {
	digest string
	text   string
	bytes  int
}

// NewTextCache makes a node's cache.
func NewTextCache() *TextCache {
	return &TextCache{maxTexts: maxCachedTexts, maxBytes: maxCachedBytes}
}

// NewTextCacheMirror makes the leader's list of what a node's cache holds. The leader adds digests without texts.
func NewTextCacheMirror() *TextCache {
	return &TextCache{maxTexts: maxCachedTexts / 2, maxBytes: maxCachedBytes / 2}
}

// Clone accepts nil.
func (c *TextCache) Clone() *TextCache {
	if c == nil {
		return nil
	}
	cloned := *c
	cloned.texts = slices.Clone(c.texts)
	return &cloned
}

// Find returns a text without counting that as a use.
func (c *TextCache) Find(digest string) (text string, found bool) {
	if i := c.indexOf(digest); i >= 0 {
		return c.texts[i].text, true
	}
	return "", false
}

// Use adds a text of this length, or makes it the latest. Those that have gone unused for longest make way.
func (c *TextCache) Use(digest, text string, bytes int) {
	if i := c.indexOf(digest); i >= 0 {
		c.remove(i)
	}
	c.texts = append(c.texts, cachedText{digest: digest, text: text, bytes: bytes})
	c.bytes += bytes
	for len(c.texts) > c.maxTexts || c.bytes > c.maxBytes {
		c.remove(0)
	}
}

func (c *TextCache) indexOf(digest string) int {
	return slices.IndexFunc(c.texts, func(t cachedText) bool { return t.digest == digest })
}

func (c *TextCache) remove(i int) {
	c.bytes -= c.texts[i].bytes
	c.texts = slices.Delete(c.texts, i, i+1)
}
