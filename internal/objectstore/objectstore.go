// Package objectstore keeps immutable objects under keys, in a folder or in S3.
//
// Invariant: an object is visible whole or not at all, and once Put returns it is
// durable and every reader sees it. Nothing here orders two writers of one key, so
// a caller gives each attempt a key of its own and records elsewhere which one won.
package objectstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"syscall"
)

var (
	// ErrNotFound is in the chain of an error about an object that does not exist.
	ErrNotFound = errors.New("there is no such object")
	// ErrFull is in the chain of an error that lack of space caused.
	ErrFull = errors.New("the object storage is full")
)

// Store is a set of objects. A key is segments joined by "/"; a segment is lower-case
// letters, digits, "-" and "_", and after the first also ".", "=" and "%". No key may be a
// folder of another.
type Store interface {
	// Put stores all that content gives, in constant memory, and returns its size. If
	// content fails, nothing is stored and its error is in the chain.
	Put(ctx context.Context, key string, content io.Reader) (size int64, err error)
	// Read returns length bytes from offset, or fewer if the object ends first. The
	// length is above zero. ctx covers the reading too.
	Read(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error)
	// Delete succeeds also if there is no such object.
	Delete(ctx context.Context, key string) error
	// List yields, in no order, the objects whose keys start with prefix and have no
	// "/" after it. It stops at its first error.
	List(ctx context.Context, prefix string) iter.Seq2[Object, error]
}

// Object is an entry of a listing.
type Object struct {
	Key  string
	Size int64
}

// keyPattern admits only what means the same in every file system and in S3.
var keyPattern = regexp.MustCompile(`^[a-z0-9_-][a-z0-9_.=%-]*(/[a-z0-9_-][a-z0-9_.=%-]*)*$`)

func checkKey(key string) error {
	if !keyPattern.MatchString(key) {
		return fmt.Errorf("%.200q is not an object's key", key)
	}
	return nil
}

func checkPrefix(prefix string) error { return checkKey(prefix + "_") }

// diskError marks a local disk's lack of space as ErrFull.
func diskError(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	return err
}
