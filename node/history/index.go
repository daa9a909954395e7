package history

import (
	"bytes"
	"hash/crc32"

	bolt "go.etcd.io/bbolt"
)

// index is a bbolt bucket with checksums, which bbolt does not have.
//
// Items whose keys start with the same groupPrefixSize bytes form a group. A second bucket holds, under that prefix,
// the sum of the checksums of the group's items. A sum can be adjusted without reading the rest of its group, so
// writing stays cheap. A scan checks every group that it touches, so an item that is changed, lost or out of place
// gives an error and never a shorter answer.
type index struct {
	name            string
	groupPrefixSize int
	items           *bolt.Bucket
	sums            *bolt.Bucket
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// itemChecksum is what an item adds to its group's sum: a CRC of its key and value, with the key's length above
// that, and above that a bit which is always set. It is never zero, so only an empty group has no sum.
func itemChecksum(key, value []byte) uint64 {
	const alwaysSet = 1 << 40
	crc := crc32.Checksum(key, castagnoli)
	crc = crc32.Update(crc, castagnoli, value)
	return alwaysSet + uint64(len(key))<<32 + uint64(crc)
}

// get looks up one item without checking its group, so a query must use scan instead. It is safe to base a change on
// get: the change moves the sum and the items by the same amount, so any damage stays visible to scan.
func (x index) get(key []byte) (value []byte, found bool) {
	nearest, value := x.items.Cursor().Seek(key)
	return value, bytes.Equal(nearest, key)
}

// put adds or replaces an item.
func (x index) put(key, value []byte) error {
	change := itemChecksum(key, value)
	if old, found := x.get(key); found {
		change -= itemChecksum(key, old)
	}
	if err := x.addToSum(key, change); err != nil {
		return asDamage(err)
	}
	return asDamage(x.items.Put(key, value))
}

// delete removes an item. It is damage if the item is not there.
func (x index) delete(key []byte) error {
	old, found := x.get(key)
	if !found {
		return damagef("the index of %s lacks %x", x.name, key)
	}
	if err := x.addToSum(key, -itemChecksum(key, old)); err != nil {
		return asDamage(err)
	}
	return asDamage(x.items.Delete(key))
}

// addToSum changes the sum of the key's group. The arithmetic wraps around, so a negated checksum subtracts.
func (x index) addToSum(key []byte, change uint64) error {
	group := key[:x.groupPrefixSize]
	sum := change
	if stored := x.sums.Get(group); stored != nil {
		sum += unpack(stored, 0)
	}
	if sum == 0 {
		return x.sums.Delete(group)
	}
	return x.sums.Put(group, pack(sum))
}

// scan visits in order the items whose keys have the prefix and are not below from, until visit returns false.
// It reads whole groups, and visits the items of a group only after their sum has proved right.
func (x index) scan(prefix, from []byte, visit func(key, value []byte) bool) error {
	firstGroup := x.cutToGroup(from)
	groupPrefix := x.cutToGroup(prefix)
	items := newGroupReader(x.items, firstGroup)
	sums := x.sums.Cursor()

	group, storedSum := sums.Seek(firstGroup)
	for group != nil && bytes.HasPrefix(group, groupPrefix) {
		members, sum := items.readGroup(group)
		if sum != unpack(storedSum, 0) {
			return damagef("the index of %s has a wrong checksum", x.name)
		}
		for _, item := range members {
			wanted := bytes.HasPrefix(item.key, prefix) && bytes.Compare(item.key, from) >= 0
			if wanted && !visit(item.key, item.value) {
				return nil
			}
		}
		group, storedSum = sums.Next()
	}

	// The sums have run out, so the next item, if there is one, must lie beyond the scanned keys.
	unread := items.next.key
	if unread != nil && (bytes.HasPrefix(unread, groupPrefix) || bytes.Compare(unread, firstGroup) < 0) {
		return damagef("the index of %s has an entry with no checksum", x.name)
	}
	return nil
}

// cutToGroup returns as much of a key, or of the start of one, as says which group it is in.
func (x index) cutToGroup(key []byte) []byte { return key[:min(len(key), x.groupPrefixSize)] }

// keyValue is an item as a cursor returns it.
type keyValue struct {
	key   []byte
	value []byte
}

// groupReader reads the items of an index one group after another.
type groupReader struct {
	cursor  *bolt.Cursor
	next    keyValue   // This is the first item that has not been read. Its key is nil at the bucket's end.
	lastKey []byte     // This is the key of the item before next.
	members []keyValue // Each group reuses this buffer.
}

func newGroupReader(items *bolt.Bucket, from []byte) *groupReader {
	r := &groupReader{cursor: items.Cursor()}
	r.next.key, r.next.value = r.cursor.Seek(from)
	return r
}

// readGroup reads on while the keys have the group's prefix, and returns those items with the sum of their checksums.
// It also stops at a key that is out of order, which the caller then notices as a wrong sum or an unread item.
func (r *groupReader) readGroup(group []byte) (members []keyValue, sum uint64) {
	r.members = r.members[:0]
	for bytes.HasPrefix(r.next.key, group) && bytes.Compare(r.next.key, r.lastKey) > 0 {
		sum += itemChecksum(r.next.key, r.next.value)
		r.members = append(r.members, r.next)
		r.lastKey = r.next.key
		r.next.key, r.next.value = r.cursor.Next()
	}
	return r.members, sum
}
