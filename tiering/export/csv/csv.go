// Package csv writes an export as tables that a spreadsheet opens safely.
package csv

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/dunlin-im/dunlin/tiering/export/record"
)

const (
	// byteOrderMark is how Excel knows UTF-8.
	byteOrderMark = "\xef\xbb\xbf"
	// maxCellUnits is Excel's limit, in UTF-16, less room for an apostrophe. Excel spills
	// the rest of a longer cell into new ones, where it could start a formula.
	maxCellUnits = 32_766
	// formulaStarts includes the wide forms, which East Asian versions of Excel accept.
	formulaStarts = "=+-@＝＋－＠"
)

// New starts a part.
func New(part record.Part) record.Writer {
	return record.Tables{Events: newTable(part, "events", eventColumns()), Roster: NewRoster(part)}
}

// NewRoster starts a part's tables of channels and members.
func NewRoster(folder record.Folder) record.Roster {
	return record.Roster{Channels: newTable(folder, "channels", channelColumns()), Members: newTable(folder, "members", memberColumns())}
}

type column[Row any] struct {
	name string
	cell func(*Row) string
}

// table does its own quoting, since encoding/csv changes the line breaks inside a cell.
type table[Row any] struct {
	folder  record.Folder
	name    string
	file    io.WriteCloser
	columns []column[Row]
	rows    int
	// line is what is yet to be written.
	line []byte
}

func newTable[Row any](folder record.Folder, name string, columns []column[Row]) *table[Row] {
	t := &table[Row]{folder: folder, name: name, file: folder.Create(name + ".csv"), columns: columns, line: []byte(byteOrderMark)}
	for _, c := range columns {
		t.line = append(append(t.line, c.name...), ',')
	}
	t.line = append(t.line, "overflow\r\n"...)
	return t
}

func (t *table[Row]) Write(rows []Row) error {
	for i := range rows {
		t.rows++
		var overflows []string
		for _, c := range t.columns {
			whole := c.cell(&rows[i])
			cell := fitted(whole)
			if t.line = append(appendCell(t.line, cell), ','); len(cell) == len(whole) {
				continue
			}
			path := fmt.Sprintf("overflow/%s-%d-%s.txt", t.name, t.rows, c.name)
			file := t.folder.Create(path)
			_, err := io.WriteString(file, whole)
			if err = errors.Join(err, file.Close()); err != nil {
				return err
			}
			overflows = append(overflows, path)
		}
		t.line = append(appendCell(t.line, strings.Join(overflows, " ")), "\r\n"...)
		if err := t.flush(); err != nil {
			return err
		}
	}
	return nil
}

func (t *table[Row]) flush() error {
	_, err := t.file.Write(t.line)
	t.line = t.line[:0]
	return err
}

func (t *table[Row]) Close() error { return errors.Join(t.flush(), t.file.Close()) }

// fitted returns as much of text as a cell holds.
func fitted(text string) string {
	if len(text) <= maxCellUnits {
		return text
	}
	units := 0
	for i, r := range text {
		if units += utf16.RuneLen(r); units > maxCellUnits {
			return text[:i]
		}
	}
	return text
}

func appendCell(line []byte, text string) []byte {
	if text == "" {
		return line
	}
	if line = append(line, '"'); needsApostrophe(text) {
		line = append(line, '\'')
	}
	return append(append(line, strings.ReplaceAll(text, `"`, `""`)...), '"')
}

// needsApostrophe is true of text that starts with one too, so that removing one always
// gives the text back.
func needsApostrophe(text string) bool {
	visible, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }))
	return text[0] == '\'' || text[0] < ' ' || strings.ContainsRune(formulaStarts, visible)
}
