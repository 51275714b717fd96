package files

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	formatVersion = 1
	// unknownSize is the size of an upload whose length has not been declared.
	unknownSize = -1
)

// record is all that is known of a file.
type record struct {
	// File has only its id, name and size until the upload is finished.
	File     protocol.File `json:"file"`
	Uploader string        `json:"uploader"`
	// Reserved is what the uploader's allowance holds for it. The parts never exceed it.
	Reserved int64    `json:"reserved"`
	Parts    []object `json:"parts,omitempty"`
	// Finished is set by the swap that adds the last part. The objects are then fixed.
	Finished      bool   `json:"finished,omitzero"`
	Thumbnail     object `json:"thumbnail,omitzero"`
	ThumbnailType string `json:"thumbnail_type,omitzero"`
	// Changed is the time of the last part or claim.
	Changed time.Time `json:"changed"`
	// Claim is the one channel that may have the file. The send that made it may have failed.
	Claim string `json:"claim,omitzero"`
	// Sent is set once cleaning has seen the claim's message. The claim is then fixed.
	Sent bool `json:"sent,omitzero"`
}

// object is one that is not empty.
type object struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}

func (r *record) claimed() bool { return r.Claim != "" }

func (r *record) received() (total int64) {
	for _, part := range r.Parts {
		total += part.Size
	}
	return total
}

func (r *record) objects() []object {
	if r.Thumbnail.Name == "" {
		return r.Parts
	}
	return append(slices.Clip(r.Parts), r.Thumbnail)
}

// file is a record as it was last read or written.
type file struct {
	ref
	record
	stored []byte // nil if there is no such file
}

func (f *file) exists() bool { return f.stored != nil }

func (f *file) channel() store.ChannelID {
	return store.ChannelID{Workspace: f.workspace, ID: f.Claim}
}

func (f *file) adopt(stored []byte) (err error) {
	f.stored = stored
	f.record, err = decode[record](stored)
	return err
}

// load reads a record, in any region.
func (s *Service) load(ctx context.Context, r ref) (*file, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	region, err := s.regionOf(ctx, r)
	if err != nil {
		return nil, err
	}
	stored, err := s.Peers.RegistryIn(region).Get(ctx, r.recordName())
	if err != nil {
		return nil, err
	}
	f := &file{ref: r}
	return f, f.adopt(stored)
}

// swap stores next, or deletes the record if that is nil, unless it has changed since f
// was read. Either way f then is what is stored. After an error the outcome is unknown.
func (s *Service) swap(ctx context.Context, f *file, next *record) (won bool, err error) {
	var wanted []byte
	if next != nil {
		if wanted, err = encode(*next); err != nil {
			return false, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	region, err := s.regionOf(ctx, f.ref)
	if err != nil {
		return false, err
	}
	stored, err := s.Peers.RegistryIn(region).Swap(ctx, f.recordName(), f.stored, wanted)
	if err != nil {
		return false, err
	}
	return bytes.Equal(stored, wanted), f.adopt(stored)
}

// versioned is the stored form of everything that this package keeps in a registry.
type versioned[T any] struct {
	Version int `json:"version"`
	Value   T   `json:"value"`
}

func encode[T any](value T) ([]byte, error) {
	return protocol.Marshal(versioned[T]{formatVersion, value})
}

// decode returns the zero value for no record.
func decode[T any](stored []byte) (value T, _ error) {
	if stored == nil {
		return value, nil
	}
	var decoded versioned[T]
	err := protocol.Unmarshal(stored, &decoded)
	if decoded.Version > formatVersion {
		return value, fmt.Errorf("%w (files' format %d; this one reads %d)", store.ErrNewerFormat, decoded.Version, formatVersion)
	}
	if err != nil {
		// Wrapped, the decoder's error would be taken for the client's fault.
		return value, fmt.Errorf("decode a record of files: %s", err.Error())
	}
	return decoded.Value, nil
}
