package store

import (
	"crypto/sha256"

	"github.com/dunlin-im/dunlin/protocol"
)

// KeyDigest stands for one user's idempotency key. It is a cryptographic hash, so
// nobody can choose a key that swallows another user's message.
type KeyDigest [16]byte

// DigestKey returns the digest of user's key.
func DigestKey(user, key string) KeyDigest {
	var buf [protocol.MaxIDBytes + 1 + protocol.MaxKeyBytes]byte
	sum := sha256.Sum256(append(append(append(buf[:0], user...), 0), key...))
	return KeyDigest(sum[:len(KeyDigest{})])
}

// Day numbers periods of protocol.KeyLifetime. Keys are filed by the day of their
// commit and looked for in that day and the next, so whole days can be dropped.
type Day uint32

// DayOf returns the day of a time in microseconds.
func DayOf(micros int64) Day { return Day(micros / protocol.KeyLifetime.Microseconds()) }
