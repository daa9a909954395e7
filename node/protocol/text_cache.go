package protocol

import (
	"slices"
	"strings"
)

// A node keeps the scripts and environments that it was last sent, so that each element of an array need not bring
// them again. It also keeps the pieces of those that are still coming. The leader keeps a list of both too, within half
// of these limits. So a node nearly always has what the leader thinks it has, even if it has taken in messages that
// the leader gave up on.
const (
	maxCachedTexts = 64
	maxCachedBytes = 32 << 20
	// Half of maxCachedPieces holds the longest script together with the largest environment.
	maxCachedPieces = 128
)

// MinCachedText is the length from which a script or an environment is worth sending by its digest.
const MinCachedText = 1 << 10

// TextPieceBytes takes 10 ms at 100 Mbit/s. A longer text goes to a node that has a [TextCache] in pieces of this size.
const TextPieceBytes = 128 << 10

// TextPiece is a part of a script or an environment, which comes ahead of the step that names the whole by its digest.
type TextPiece struct {
	Digest string `json:"digest"`
	// Index counts the pieces of a text from 0.
	Index int    `json:"index,omitzero"`
	Last  bool   `json:"last,omitzero"`
	Data  string `json:"data"`
}

// PieceOf cuts one piece out of a text.
func PieceOf(digest, text string, index int) TextPiece {
	start := index * TextPieceBytes
	end := min(start+TextPieceBytes, len(text))
	return TextPiece{Digest: digest, Index: index, Last: end == len(text), Data: text[start:end]}
}

// TextCache holds the scripts and environments that were used last, by their digests.
type TextCache struct {
	maxTexts, maxBytes, maxPieces int

	texts []cachedText // The one that was used last is at the end.
	bytes int
	// pieces belong to texts that no step has used yet. The one that came last is at the end.
	pieces []TextPiece
}

type cachedText struct {
	digest string
	text   string
	bytes  int
}

// NewTextCache makes a node's cache.
func NewTextCache() *TextCache {
	return &TextCache{maxTexts: maxCachedTexts, maxBytes: maxCachedBytes, maxPieces: maxCachedPieces}
}

// NewTextCacheMirror makes the leader's list of what a node's cache holds. The leader adds digests without texts, and
// pieces without data.
func NewTextCacheMirror() *TextCache {
	return &TextCache{maxTexts: maxCachedTexts / 2, maxBytes: maxCachedBytes / 2, maxPieces: maxCachedPieces / 2}
}

// Clone accepts nil.
func (c *TextCache) Clone() *TextCache {
	if c == nil {
		return nil
	}
	cloned := *c
	cloned.texts = slices.Clone(c.texts)
	cloned.pieces = slices.Clone(c.pieces)
	return &cloned
}

// Find returns a text that the cache has whole or in all of its pieces, without counting that as a use.
func (c *TextCache) Find(digest string) (text string, found bool) {
	if i := c.indexOf(digest); i >= 0 {
		return c.texts[i].text, true
	}
	parts, complete := c.leadingPieces(digest)
	if !complete {
		return "", false
	}
	return strings.Join(parts, ""), true
}

// Use adds a text of this length in place of its pieces, or makes it the latest. Those that have gone unused for
// longest make way.
func (c *TextCache) Use(digest, text string, bytes int) {
	if i := c.indexOf(digest); i >= 0 {
		c.remove(i)
	}
	c.pieces = slices.DeleteFunc(c.pieces, func(p TextPiece) bool { return p.Digest == digest })
	c.texts = append(c.texts, cachedText{digest: digest, text: text, bytes: bytes})
	c.bytes += bytes
	for len(c.texts) > c.maxTexts || c.bytes > c.maxBytes {
		c.remove(0)
	}
}

// AddPiece keeps a piece, which may be a repeat. The oldest makes way.
func (c *TextCache) AddPiece(piece TextPiece) {
	if i := c.indexOfPiece(piece.Digest, piece.Index); i >= 0 {
		c.pieces = slices.Delete(c.pieces, i, i+1)
	}
	c.pieces = append(c.pieces, piece)
	if len(c.pieces) > c.maxPieces {
		c.pieces = slices.Delete(c.pieces, 0, 1)
	}
}

// FirstMissingPiece returns the index of the piece to send next, for a text that Find does not find.
func (c *TextCache) FirstMissingPiece(digest string) int {
	parts, _ := c.leadingPieces(digest)
	return len(parts)
}

// leadingPieces returns the data of a text's pieces up to the first that is missing, and whether those are all.
func (c *TextCache) leadingPieces(digest string) (parts []string, complete bool) {
	for !complete {
		i := c.indexOfPiece(digest, len(parts))
		if i < 0 {
			break
		}
		parts = append(parts, c.pieces[i].Data)
		complete = c.pieces[i].Last
	}
	return parts, complete
}

func (c *TextCache) indexOfPiece(digest string, index int) int {
	return slices.IndexFunc(c.pieces, func(p TextPiece) bool { return p.Index == index && p.Digest == digest })
}

func (c *TextCache) indexOf(digest string) int {
	return slices.IndexFunc(c.texts, func(t cachedText) bool { return t.digest == digest })
}

func (c *TextCache) remove(i int) {
	c.bytes -= c.texts[i].bytes
	c.texts = slices.Delete(c.texts, i, i+1)
}
