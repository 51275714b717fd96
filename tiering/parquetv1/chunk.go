package parquetv1

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

var errMalformed = errors.New("a page is malformed")

// chunk is one column of one row group, decoded.
//
// The library's own reader needs the whole Parquet footer, which for row groups this
// small takes a quarter of a file's size in memory. So pages go to its decoders directly.
type chunk struct {
	// starts has the first value of each row, and then their number. It is nil if every
	// row has one value.
	starts []int32
	// empty is set if no row has any.
	empty bool

	numbers []int64
	// data is bits, or strings that begin at offsets. With entries, those are a dictionary.
	data    []byte
	offsets []uint32
	entries []int32
}

func (c *chunk) valuesOf(row int) (first, end int) {
	if c.starts == nil {
		return row, row + 1
	}
	return int(c.starts[row]), int(c.starts[row+1])
}

func (c *chunk) bytesAt(i int) []byte {
	if c.entries != nil {
		i = int(c.entries[i])
	}
	return c.data[c.offsets[i]:c.offsets[i+1]]
}

func (c *chunk) size() int {
	return 4*(cap(c.starts)+cap(c.offsets)+cap(c.entries)) + 8*cap(c.numbers) + cap(c.data)
}

// pages is what is left of a row group's bytes.
type pages []byte

func (p *pages) next() (header format.PageHeader, body []byte, _ error) {
	reader := new(thrift.CompactProtocol).NewReaderFromBytes(*p)
	if err := thrift.NewDecoder(reader).Decode(&header); err != nil {
		return header, nil, err
	}
	rest := (*p)[reader.BytesRead():]
	if header.CompressedPageSize < 0 || int(header.CompressedPageSize) > len(rest) {
		return header, nil, errMalformed
	}
	body, *p = rest[:header.CompressedPageSize], rest[header.CompressedPageSize:]
	return header, body, nil
}

// nextChunk decodes a column: a dictionary if it has one, and then one page of data.
func (p *pages) nextChunk(node parquet.Node, rows int) (c chunk, _ error) {
	header, body, err := p.next()
	if err == nil && header.DictionaryPageHeader.Valid {
		if body, err = codec.Decode(nil, body); err == nil {
			c.data, c.offsets, err = parquet.Plain.DecodeByteArray(nil, body, nil)
		}
		if err == nil {
			header, body, err = p.next()
		}
	}
	if err != nil {
		return c, err
	}
	page := header.DataPageHeaderV2.V
	repeats, defined := int(page.RepetitionLevelsByteLength), int(page.DefinitionLevelsByteLength)
	if int(page.NumRows) != rows || repeats < 0 || defined < 0 || repeats+defined > len(body) {
		return c, errMalformed
	}
	count := rows
	if node.Optional() || !node.Leaf() {
		if c.empty = page.NumNulls == page.NumValues; c.empty {
			return c, nil
		}
		if count, err = c.decodeLevels(page, body[:repeats], body[repeats:repeats+defined]); err != nil {
			return c, err
		}
	}
	if body = body[repeats+defined:]; page.IsCompressed.V {
		if body, err = codec.Decode(nil, body); err != nil {
			return c, err
		}
	}
	return c, c.decodeValues(leafOf(node).Encoding().Encoding(), body, count)
}

func leafOf(node parquet.Node) parquet.Node {
	for !node.Leaf() {
		node = node.Fields()[0]
	}
	return node
}

// decodeLevels sets starts, and returns how many values there are. No column nests, so a
// level is one bit.
func (c *chunk) decodeLevels(page format.DataPageHeaderV2, repetitions, definitions []byte) (count int, _ error) {
	levels := rle.Encoding{BitWidth: 1}
	repeated, repeatedErr := levels.DecodeLevels(nil, repetitions)
	defined, err := levels.DecodeLevels(nil, definitions)
	if err = cmp.Or(err, repeatedErr); err != nil {
		return 0, err
	}
	total := int(page.NumValues)
	if total < 0 || len(defined) < total || (len(repetitions) > 0 && len(repeated) < total) {
		return 0, errMalformed
	}
	c.starts = make([]int32, 0, page.NumRows+1)
	for i, level := range defined[:total] {
		if len(repetitions) == 0 || repeated[i] == 0 {
			c.starts = append(c.starts, int32(count))
		}
		count += int(level & 1)
	}
	if len(c.starts) != int(page.NumRows) {
		return 0, errMalformed
	}
	c.starts = append(c.starts, int32(count))
	return count, nil
}

// decodeValues leaves at least count values, each of which can be read without a check.
func (c *chunk) decodeValues(encoding format.Encoding, body []byte, count int) (err error) {
	var found int
	switch encoding {
	case format.DeltaBinaryPacked:
		c.numbers, err = parquet.DeltaBinaryPacked.DecodeInt64(nil, body)
		found = len(c.numbers)
	case format.DeltaLengthByteArray:
		c.data, c.offsets, err = parquet.DeltaLengthByteArray.DecodeByteArray(nil, body, nil)
		found = len(c.offsets) - 1
	case format.RLEDictionary:
		c.entries, err = parquet.RLEDictionary.DecodeInt32(nil, body)
		found = len(c.entries)
		if slices.ContainsFunc(c.entries[:min(found, count)], func(i int32) bool { return i < 0 || int(i) >= len(c.offsets)-1 }) {
			return errMalformed
		}
	default: // booleans
		c.data, c.offsets, found = slices.Clone(body), nil, 8*len(body)
	}
	if err != nil {
		return fmt.Errorf("decode a page: %w", err)
	}
	if n := len(c.offsets); found < count || !slices.IsSorted(c.offsets) || (n > 0 && int(c.offsets[n-1]) > len(c.data)) {
		return errMalformed
	}
	return nil
}
