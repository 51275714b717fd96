package html

import (
	"html"
	"io"
	"strings"
)

// sheet writes one file. Text reaches it only through put, which escapes it.
type sheet struct {
	to  io.Writer
	row []byte
}

// markup is a type of its own so that only constants can be given as it.
type markup string

// put adds markup, each "%" in which stands for the next of texts, escaped.
func (s *sheet) put(pattern markup, texts ...string) {
	rest := string(pattern)
	for _, text := range texts {
		var before string
		before, rest, _ = strings.Cut(rest, "%")
		s.row = append(append(s.row, before...), html.EscapeString(text)...)
	}
	s.row = append(s.row, rest...)
}

// putAny is put if there is any text.
func (s *sheet) putAny(pattern markup, text string) {
	if text != "" {
		s.put(pattern, text)
	}
}

func (s *sheet) flush() error {
	_, err := s.to.Write(s.row)
	s.row = s.row[:0]
	return err
}
