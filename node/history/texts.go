package history

// This file stores the texts of batch jobs' programs within a transaction: each once for its owner, with the row that
// used it last. The package's overview has a table of the buckets.

import (
	"bytes"
	"strings"

	"skerry/internal/checksum"
	"skerry/node/state"
)

// textKey names one text of one owner. It is the uid and then the digest.
type textKey string

func textKeyOf(row state.Row, text *state.KeptText) textKey {
	return textKey(pack(uint64(row.Job.User.UID))) + textKey(text.Digest)
}

func (k textKey) uid() uint64 { return unpack([]byte(k), 0) }

// textOverhead is about what a text's keys and index items take, so that many short texts count for what they cost.
const textOverhead = 200

// storedText is a value of the digests index.
type storedText struct {
	place uint64 // This is its key in the texts bucket.
	bytes uint64 // This is what it counts against its owner.
	// lastEnd is the latest end of a job that had it, in Unix nanoseconds, and lastRow is the highest such row.
	lastEnd uint64
	lastRow uint64
}

func (t storedText) pack() []byte { return pack(t.place, t.bytes, t.lastEnd, t.lastRow) }

func unpackStoredText(value []byte) storedText {
	return storedText{
		place:   unpack(value, 0),
		bytes:   unpack(value, 1),
		lastEnd: unpack(value, 2),
		lastRow: unpack(value, 3),
	}
}

// ageKey is a text's key in the ages index, where each owner's texts lie in the order of their last use.
func ageKey(key textKey, lastEnd uint64) []byte {
	return append(pack(key.uid(), lastEnd), key[numberSize:]...)
}

func splitAgeKey(age []byte) (key textKey, lastEnd uint64) {
	return textKey(age[:numberSize]) + textKey(age[2*numberSize:]), unpack(age, 1)
}

// encodeText returns a value of the texts bucket. A salvage takes whatever looks like a page or a row for one, and a
// script may hold any bytes. So the text is stored without a NUL, which every page's header has, and after its key,
// with which no row begins.
func encodeText(key textKey, text string) []byte {
	escaped := strings.NewReplacer("\x01", "\x01\x01", "\x00", "\x01\x02").Replace(text)
	return checksum.Castagnoli.Append(nil, append([]byte(key), escaped...))
}

// decodeText reports false for a value that is damaged, or is of another text.
func decodeText(key textKey, value []byte) (text string, ok bool) {
	body, isSound := checksum.Castagnoli.Open(value)
	escaped, hasKey := bytes.CutPrefix(body, []byte(key))
	return strings.NewReplacer("\x01\x01", "\x01", "\x01\x02", "\x00").Replace(string(escaped)), isSound && hasKey
}

// findText returns nil if the file lacks the text.
func (b buckets) findText(key textKey) (found *storedText, err error) {
	err = b.digests.scan([]byte(key), []byte(key), func(_, value []byte) bool {
		found = new(unpackStoredText(value))
		return false
	})
	return found, err
}

// readText reads a text that the index has named, so it is damage if the text is missing.
func (b buckets) readText(key textKey, stored storedText) (string, error) {
	text, ok := decodeText(key, b.texts.Get(pack(stored.place)))
	if !ok {
		return "", damagef("text %d is lost or changed", stored.place)
	}
	return text, nil
}

// textUse is what a batch of rows says of one text. The value is empty if none of them brings it.
type textUse struct {
	key     textKey
	value   string
	lastEnd uint64
	lastRow uint64
}

// usesOfTexts lists each text of some rows once, since a thousand elements of an array may have the same.
func usesOfTexts(rows []state.Row) []*textUse {
	var uses []*textUse
	byKey := map[textKey]*textUse{}
	for _, row := range rows {
		for _, text := range textsOf(row) {
			key := textKeyOf(row, text)
			use := byKey[key]
			if use == nil {
				use = &textUse{key: key}
				byKey[key] = use
				uses = append(uses, use)
			}
			if text.Value != "" {
				use.value = text.Value
			}
			use.lastEnd = max(use.lastEnd, unixNanoseconds(row.Job.Ended))
			use.lastRow = max(use.lastRow, row.Number)
		}
	}
	return uses
}

// textsOf is empty for a row without a program, or with one that is malformed.
func textsOf(row state.Row) []*state.KeptText {
	p := row.Program
	if p == nil || len(p.Script.Digest) != state.KeptDigestBytes || len(p.Rest.Digest) != state.KeptDigestBytes {
		return nil
	}
	texts := p.Texts()
	return texts[:]
}

// insertTexts stores the texts that some rows bring, notes the use of those that the file has, and makes room.
// Like insert, it takes rows in any order, and more than once.
func (b buckets) insertTexts(rows []state.Row, bounds textBounds) error {
	uses := usesOfTexts(rows)
	for _, use := range uses {
		if err := b.noteUse(use); err != nil {
			return err
		}
	}
	if len(uses) == 0 {
		return nil
	}
	return b.makeRoomForTexts(bounds)
}

func (b buckets) noteUse(use *textUse) (err error) {
	var stored storedText
	value, found := b.digests.get([]byte(use.key))
	switch {
	case found:
		stored = unpackStoredText(value)
		err = b.ages.delete(ageKey(use.key, stored.lastEnd))
	case use.value != "":
		stored, err = b.addText(use.key, use.value)
	default:
		return nil // A later row brings the text, unless it has been dropped.
	}
	if err != nil {
		return err
	}
	stored.lastEnd = max(stored.lastEnd, use.lastEnd)
	stored.lastRow = max(stored.lastRow, use.lastRow)
	if err := b.ages.put(ageKey(use.key, stored.lastEnd), pack(stored.bytes)); err != nil {
		return err
	}
	return b.digests.put([]byte(use.key), stored.pack())
}

// addText appends a text to its bucket. Under its digest, each new text would make bbolt write a neighbour anew.
func (b buckets) addText(key textKey, text string) (storedText, error) {
	place, err := b.texts.NextSequence()
	if err != nil {
		return storedText{}, asDamage(err)
	}
	if err := b.texts.Put(pack(place), encodeText(key, text)); err != nil {
		return storedText{}, asDamage(err)
	}
	stored := storedText{place: place, bytes: uint64(len(text)) + textOverhead}
	return stored, b.addToOwner(key.uid(), stored.bytes)
}

func (b buckets) removeText(key textKey) error {
	value, found := b.digests.get([]byte(key))
	if !found {
		return damagef("the index of %s lacks %x", digestsBucket, key)
	}
	stored := unpackStoredText(value)
	if err := b.digests.delete([]byte(key)); err != nil {
		return err
	}
	if err := b.ages.delete(ageKey(key, stored.lastEnd)); err != nil {
		return err
	}
	if err := b.texts.Delete(pack(stored.place)); err != nil {
		return asDamage(err)
	}
	return b.addToOwner(key.uid(), -stored.bytes)
}

// addToOwner changes the bytes of a user's texts. The arithmetic wraps around, so a negated size subtracts.
func (b buckets) addToOwner(uid, change uint64) error {
	total := change
	if value, found := b.owners.get(pack(uid)); found {
		total += unpack(value, 0)
	}
	if total == 0 {
		return b.owners.delete(pack(uid))
	}
	return b.owners.put(pack(uid), pack(total))
}
