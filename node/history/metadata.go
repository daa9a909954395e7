package history

import (
	"bytes"
	"time"

	bolt "go.etcd.io/bbolt"

	"skerry/internal/checksum"
	"skerry/internal/wire"
)

// fileFormat is the format of a new file.
const fileFormat = 1

// These are the keys of the meta bucket.
const (
	// metadataKey holds the metadata in the wire encoding.
	metadataKey = "meta"
	// stampKey holds the id of the transaction that wrote the metadata, and the metadata's checksum. A release that
	// keeps no checksums writes the file without renewing this stamp. Its id is then not the file's last, which is
	// how a later release knows that the checksums of the indexes are out of date.
	stampKey = "seal"
)

// metadata describes the rows of a file. Every transaction that writes rows writes it too.
type metadata struct {
	Format int `json:"format"`
	// Last is the highest number of a row that is known to exist. That row may be in the gap.
	Last uint64 `json:"last,omitzero"`
	// Gap is the rows that the file may lack.
	Gap Range `json:"gap,omitzero"`
	// ToSalvage names the damaged files in the same directory that may hold rows of the gap.
	ToSalvage []string `json:"damaged,omitzero"`
	// AbandonedAt is when a gap was last closed without all its rows.
	AbandonedAt time.Time `json:"abandoned,omitzero"`
}

// readMetadata decodes the file's metadata into meta, in a transaction that only reads.
// It reports whether the file's last writer kept the checksums up to date.
func readMetadata(tx *bolt.Tx, meta *metadata) (hasChecksums bool, err error) {
	bucket := tx.Bucket([]byte(metaBucket))
	if bucket == nil {
		return false, damagef("its description is missing")
	}
	encoded := bucket.Get([]byte(metadataKey))
	stamp := bucket.Get([]byte(stampKey))
	hasChecksums = bytes.HasPrefix(stamp, pack(uint64(tx.ID())))
	if hasChecksums && !bytes.Equal(stamp, stampOf(tx, encoded)) {
		return false, damagef("its description has a wrong checksum")
	}
	if err := wire.Unmarshal(encoded, meta); err != nil {
		return false, damagef("its description cannot be read (%v)", err)
	}
	return hasChecksums, nil
}

func writeMetadata(tx *bolt.Tx, meta metadata) error {
	bucket := tx.Bucket([]byte(metaBucket))
	encoded := wire.Marshal(meta)
	if err := bucket.Put([]byte(metadataKey), encoded); err != nil {
		return err
	}
	return bucket.Put([]byte(stampKey), stampOf(tx, encoded))
}

func stampOf(tx *bolt.Tx, encodedMetadata []byte) []byte {
	return pack(uint64(tx.ID()), uint64(checksum.IEEE.Sum(encodedMetadata)))
}
