package parquetv1

import (
	"bytes"
	"errors"
	"fmt"
	"sort"
	"strconv"

	"github.com/cespare/xxhash/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dunlin-im/dunlin/core/store"
)

// indexKey names the index among the key-value pairs of the Parquet footer.
const indexKey = "dunlin.index"

// index lists a file's row groups. A [store.ColdFile] points at it, so a reader fetches
// only the end of the footer.
type index struct {
	Version   int          `json:"version"`
	Workspace string       `json:"workspace"`
	Groups    []groupEntry `json:"groups"`
}

type groupEntry struct {
	Offset int64    `json:"offset"`
	Size   int64    `json:"size"`
	Hash   checksum `json:"xxh64"`
	Rows   int      `json:"rows"`
	// Messages counts top-level messages.
	Messages int   `json:"messages"`
	First    place `json:"first"`
	Last     place `json:"last"`
}

type place struct {
	Channel string `json:"channel_id"`
	Seq     uint64 `json:"seq"`
	TS      int64  `json:"ts"`
}

// checksum is written in hexadecimal, since many readers of JSON round large numbers.
type checksum uint64

// MarshalText implements [encoding.TextMarshaler].
func (c checksum) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%016x", uint64(c)), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (c *checksum) UnmarshalText(text []byte) error {
	parsed, err := strconv.ParseUint(string(text), 16, 64)
	*c = checksum(parsed)
	return err
}

// openIndex checks and decodes a file's bytes from its FooterOffset on.
func openIndex(file *store.ColdFile, workspace string, tail []byte) (*index, error) {
	if xxhash.Sum64(tail) != file.FooterHash {
		return nil, errors.New("its footer does not match its checksum")
	}
	x := new(index)
	err := json.UnmarshalDecode(jsontext.NewDecoder(bytes.NewReader(tail)), x)
	switch {
	case x.Version > Version:
		return nil, store.ErrNewerFormat
	case err != nil:
		return nil, fmt.Errorf("decode its index: %w", err)
	case x.Workspace != workspace:
		return nil, errors.New("it belongs to another workspace")
	}
	end := int64(len(magic))
	for _, g := range x.Groups {
		if g.Offset != end || g.Size <= 0 || g.Size > file.FooterOffset-end || g.Rows <= 0 || g.Rows > groupRows {
			return nil, errors.New("its index is malformed")
		}
		end += g.Size
	}
	return x, nil
}

func (x *index) size() int {
	const perGroup = 256
	return perGroup * (1 + len(x.Groups))
}

// between returns the groups first to end, which may have a channel's seqs from to through.
func (x *index) between(channel string, from, through uint64) (first, end int) {
	first = sort.Search(len(x.Groups), func(i int) bool {
		last := x.Groups[i].Last
		return last.Channel > channel || (last.Channel == channel && last.Seq >= from)
	})
	return first, x.startingAfter(channel, func(p place) bool { return p.Seq > through })
}

// startingAfter returns the first group that starts in a later channel, or in this one at a
// place that is beyond.
func (x *index) startingAfter(channel string, beyond func(place) bool) int {
	return sort.Search(len(x.Groups), func(i int) bool {
		first := x.Groups[i].First
		return first.Channel > channel || (first.Channel == channel && beyond(first))
	})
}
