package analysis

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

const (
	zeroWidthSpace  = '\u200B'
	zeroWidthJoiner = "\u200D"
	keycap          = "\u20E3"
)

// accents are the marks that people leave out when they type: those of Latin and
// Greek, and the vowel points of Hebrew and Arabic. Other scripts' marks are letters.
var accents = &unicode.RangeTable{R16: []unicode.Range16{
	{Lo: 0x0300, Hi: 0x036F, Stride: 1},
	{Lo: 0x0591, Hi: 0x05C7, Stride: 1},
	{Lo: 0x0610, Hi: 0x061A, Stride: 1},
	{Lo: 0x064B, Hi: 0x065F, Stride: 1},
	{Lo: 0x0670, Hi: 0x0670, Stride: 1},
	{Lo: 0x06D6, Hi: 0x06ED, Stride: 1},
	{Lo: 0x1AB0, Hi: 0x1AFF, Stride: 1},
	{Lo: 0x1DC0, Hi: 0x1DFF, Stride: 1},
}}

// plainLetters folds what Unicode does not decompose, and letters that keyboards
// for one language disagree on.
var plainLetters = strings.NewReplacer(
	"ø", "o", "ł", "l", "đ", "d", "ð", "d", "ħ", "h", "ı", "i", "æ", "ae", "œ", "oe", "þ", "th",
	"ё", "е", "ѐ", "е", "ѝ", "и",
	"ـ", "", "ی", "ي", "ى", "ي", "ک", "ك", "ٱ", "ا",
)

// caseFolder has no state, so goroutines share it.
var caseFolder = cases.Fold()

// fold returns a grapheme without its case, accents, width and invisible characters.
func fold(cluster string) string {
	first, size := utf8.DecodeRuneInString(cluster)
	if size == len(cluster) && unspaced(first) && norm.NFKC.IsNormalString(cluster) {
		return cluster
	}
	folded := caseFolder.String(norm.NFKC.String(cluster))
	// Cyrillic's composed letters, such as й and ї, are not и and і with an accent.
	if !unicode.Is(unicode.Cyrillic, first) {
		folded = norm.NFD.String(folded)
	}
	return plainLetters.Replace(norm.NFC.String(strings.Map(dropIgnored, folded)))
}

func dropIgnored(r rune) rune {
	if unicode.Is(accents, r) && unicode.IsMark(r) || r != zeroWidthSpace && unicode.In(r, unicode.Cf, unicode.Variation_Selector) {
		return -1
	}
	return r
}

// foldEmoji returns a grapheme without skin tones and variation selectors if it is an
// emoji, or else nothing.
func foldEmoji(cluster string) string {
	first, size := utf8.DecodeRuneInString(cluster)
	if !pictograph(first) && (!strings.HasSuffix(cluster, keycap) || !strings.ContainsRune("0123456789#*", first)) {
		return ""
	}
	// The segmenter joins a rune that is cut short, and what follows it, to the grapheme before.
	if !utf8.ValidString(cluster) {
		return ""
	}
	rest := strings.Map(func(r rune) rune {
		if skinTone := r >= 0x1F3FB && r <= 0x1F3FF; skinTone || unicode.Is(unicode.Variation_Selector, r) {
			return -1
		}
		return r
	}, cluster[size:])
	return cluster[:size] + strings.TrimRight(rest, zeroWidthJoiner)
}

// pictograph goes by block, so it holds for emoji newer than Go's tables. The emoji
// that it leaves out are symbols, which become terms anyway.
func pictograph(r rune) bool {
	return r >= 0x1F000 && r <= 0x1FAFF || r >= 0x2600 && r <= 0x27BF && unicode.IsSymbol(r) || strings.ContainsRune("‼⁉™ℹⓂ〰〽㊗㊙", r)
}
