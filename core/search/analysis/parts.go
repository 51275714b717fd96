package analysis

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// appendParts appends a [Gap] and the parts of whole, if it has any.
func appendParts(tokens []Token, text string, whole Token) []Token {
	gap := Token{Gap, whole.Start, whole.Start}
	if strings.Contains(whole.Term, zeroWidthJoiner) {
		for part := range strings.SplitSeq(whole.Term, zeroWidthJoiner) {
			if part != "" {
				tokens = append(tokens, gap, Token{part, whole.Start, whole.End})
			}
		}
		return tokens
	}
	// C++ is not a kind of C, but notepad++ is a notepad.
	if name, signed := strings.CutSuffix(whole.Term, "++"); signed && len(name) > 1 {
		tokens = append(tokens, gap, Token{name, whole.Start, whole.End})
	}
	source := text[whole.Start:whole.End]
	if source == whole.Term || len(source) > MaxTermBytes || whole.Term == Pause {
		return tokens
	}
	from := 0
	for from < len(source) {
		to := from + firstHump(source[from:])
		if from == 0 {
			if to == len(source) {
				break
			}
			tokens = append(tokens, gap)
		}
		for _, part := range Words(source[from:to]) {
			tokens = append(tokens, Token{part.Term, whole.Start + from + part.Start, whole.Start + from + part.End})
		}
		from = to
	}
	return tokens
}

// firstHump returns the length of an identifier's first part: get in getUser, and
// HTTP in HTTPServer, but all of URLs.
func firstHump(identifier string) int {
	var previous rune
	for at, r := range identifier {
		if unicode.IsUpper(r) && at > 0 {
			rest := identifier[at+utf8.RuneLen(r):]
			next, _ := utf8.DecodeRuneInString(rest)
			if unicode.IsLower(previous) || unicode.IsLower(next) && rest != "s" {
				return at
			}
		}
		previous = r
	}
	return len(identifier)
}
