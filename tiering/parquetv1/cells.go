package parquetv1

import (
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go"
)

// cells gathers one column's values for a row group.
type cells struct {
	column int
	values []parquet.Value
	// blanks counts the rows after values that are null or false. Most cells are, so they
	// are added in bulk.
	blanks int
	// blank is this column's of blankRows.
	blank []parquet.Value
	// text is what values of bytes point into.
	text []byte
}

// blankRows has a full row group's blanks for each column. It is never changed.
var blankRows = sync.OnceValue(func() (rows [][]parquet.Value) {
	for i, c := range columns {
		blank := parquet.NullValue()
		if c.node == boolean {
			blank = parquet.BooleanValue(false)
		}
		rows = append(rows, slices.Repeat([]parquet.Value{blank.Level(0, 0, i)}, groupRows))
	}
	return rows
})

func (c *cells) add(value parquet.Value, repetition, definition int) {
	if c.blanks > 0 {
		c.values, c.blanks = append(c.values, c.blank[:c.blanks]...), 0
	}
	c.values = append(c.values, value.Level(repetition, definition, c.column))
}

func addBytes[T string | []byte](c *cells, text T, repetition, definition int) {
	c.text = append(c.text, text...)
	c.add(parquet.ByteArrayValue(c.text[len(c.text)-len(text):]), repetition, definition)
}

// take returns the row group's values, which last until the next is added.
func (c *cells) take() []parquet.Value {
	values := c.blank[:c.blanks]
	if len(c.values) > 0 {
		c.values = append(c.values, values...)
		values = c.values
	}
	c.values, c.blanks, c.text = c.values[:0], 0, c.text[:0]
	return values
}
