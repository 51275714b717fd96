// Package analysis turns text into the terms that search matches. Messages and
// queries pass through it alike, before any engine sees them.
//
// Invariant: a term is valid UTF-8 of 1 to MaxTermBytes bytes with no white space.
// Changing what this package returns needs a new [Version].
package analysis

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/graphemes"
)

const (
	// Version rises when the same text would give other terms. An index made by
	// another version is rebuilt.
	Version = 1
	// MaxTermBytes is where a longer word is cut.
	MaxTermBytes = 200
	// Pause stands for spaces or punctuation between two characters of scripts that
	// are written without spaces, so that a word is not found across them.
	Pause = ","
	// Gap lies between stretches that no phrase may join. No query has it.
	Gap = "|"
)

// Token is a term, and the bytes of the text that it came from.
type Token struct {
	Term       string
	Start, End int
}

// Words returns text's terms in order: words, emoji, symbols, and each character of
// a script that is written without spaces. Punctuation only divides, so a path, an
// address or a Chinese word is a run of terms, found whole as a phrase.
func Words(text string) []Token {
	s := scanner{text: text, tokens: make([]Token, 0, len(text)/4+1)}
	s.scan()
	return s.tokens
}

// Searchable returns [Words], and then, each after a [Gap], the parts of those that
// have parts: getUserName, notepad++ and joined emoji.
func Searchable(text string) []Token {
	tokens := Words(text)
	for _, word := range tokens {
		tokens = appendParts(tokens, text, word)
	}
	return tokens
}

// Unspaced reports whether a term is one character of a script without spaces.
func Unspaced(term string) bool {
	r, _ := utf8.DecodeRuneInString(term)
	return unspaced(r)
}

var unspacedScripts = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Bopomofo, unicode.Yi,
	unicode.Hangul, // it has spaces, but particles are joined to their words
	unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar,
	unicode.Tai_Le, unicode.New_Tai_Lue, unicode.Tai_Tham, unicode.Tai_Viet, unicode.Javanese, unicode.Balinese,
}

func unspaced(r rune) bool {
	const firstThai = 0x0E00
	return r >= firstThai && (r == 'ー' || r == '〆' || unicode.In(r, unspacedScripts...))
}

// kind is what a term is made of.
type kind int

const (
	none kind = iota
	word
	character
	symbol
)

type scanner struct {
	text   string
	tokens []Token

	// The term being gathered, if open is not none.
	open       kind
	term       []byte
	start, end int
	// last is the kind of the last token, and divided whether a space or punctuation followed it.
	last    kind
	divided bool
}

func (s *scanner) scan() {
	for at := 0; at < len(s.text); {
		// An ASCII byte before another is a grapheme, or half of a line ending.
		if c := s.text[at]; c < utf8.RuneSelf && (at+1 == len(s.text) || s.text[at+1] < utf8.RuneSelf) {
			s.add(unicode.ToLower(rune(c)), at, at+1)
			at++
			continue
		}
		clusters := graphemes.FromString(s.text[at:])
		clusters.Next()
		cluster := clusters.Value()
		end := at + len(cluster)
		if emoji := foldEmoji(cluster); emoji != "" {
			s.begin(symbol, at)
			s.term, s.end = append(s.term, emoji...), end
			s.finish()
		} else {
			for _, r := range fold(cluster) {
				s.add(r, at, end)
			}
		}
		at = end
	}
	s.finish()
}

// add takes one folded rune of the grapheme at start.
func (s *scanner) add(r rune, start, end int) {
	switch {
	case r == zeroWidthSpace:
		s.finish()
		return
	case isWordRune(r):
		if unspaced(r) {
			s.begin(character, start)
		} else if s.open != word || s.signed() {
			s.begin(word, start)
		}
	case r >= utf8.RuneSelf && unicode.IsMark(r):
		if s.open == none {
			return
		}
	case s.continuesName(r, end):
	case r >= utf8.RuneSelf && r != utf8.RuneError && unicode.In(r, unicode.So, unicode.Sc, unicode.Sm):
		s.begin(symbol, start)
	default:
		s.finish()
		s.divided = true
		return
	}
	s.term, s.end = utf8.AppendRune(s.term, r), end
}

func isWordRune(r rune) bool {
	const letterApostrophe = 'ʼ'
	return r != letterApostrophe && (unicode.IsLetter(r) || unicode.IsNumber(r))
}

// continuesName reports whether r, which ends at end, is a sign of a name such as C++ or F#.
func (s *scanner) continuesName(r rune, end int) bool {
	if s.open != word || r != '+' && r != '#' {
		return false
	}
	next, _ := utf8.DecodeRuneInString(s.text[end:])
	if r == '#' {
		// After a longer word it starts a URL's fragment or an issue's number.
		return len(s.term) == 1 && unicode.IsLetter(rune(s.term[0]))
	}
	if s.signed() {
		return len(s.term) > 1 && s.term[len(s.term)-1] == '+' && s.term[len(s.term)-2] != '+'
	}
	return next == '+' || next == '＋'
}

// signed reports whether the open word has the signs that end a name.
func (s *scanner) signed() bool {
	last := s.term[len(s.term)-1]
	return last == '+' || last == '#'
}

func (s *scanner) begin(k kind, start int) {
	s.finish()
	if k == character && s.last == character && s.divided {
		s.tokens = append(s.tokens, Token{Pause, min(s.end, start), start})
	}
	s.open, s.start, s.term = k, start, s.term[:0]
}

func (s *scanner) finish() {
	if s.open == none {
		return
	}
	term := s.text[s.start:s.end] // most words need no copy
	if term != string(s.term) {
		term = string(s.term)
	}
	if len(term) > MaxTermBytes {
		term = strings.ToValidUTF8(term[:MaxTermBytes], "")
	}
	s.tokens = append(s.tokens, Token{term, s.start, s.end})
	s.open, s.last, s.divided = none, s.open, false
}
