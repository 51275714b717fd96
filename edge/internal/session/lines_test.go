package session

import (
	"slices"
	"strings"
	"testing"
)

const tooLong = "\ntoo long"

// splitAtOnce is the rule for lines, written the slow and obvious way.
func splitAtOnce(input string, limit int) (lines []string) {
	for line := range strings.Lines(input) {
		line, whole := strings.CutSuffix(line, "\n")
		if len(line) > limit {
			return append(lines, tooLong)
		}
		if whole && strings.Trim(line, " \t\r") != "" {
			lines = append(lines, strings.TrimSuffix(line, "\r"))
		}
	}
	return lines
}

func FuzzLineSplitter(f *testing.F) {
	for _, seed := range []string{"a\nbc\n", "a\r\n\r\n \t\nb", "12345678\n", "123456789\n", "1\n123456789"} {
		f.Add(seed, uint8(0), uint8(8))
		f.Add(seed, uint8(200), uint8(8))
	}
	f.Fuzz(func(t *testing.T, input string, pieceSize, limit uint8) {
		var splitter lineSplitter
		var got []string
		for piece := range slices.Chunk([]byte(input), int(pieceSize)+1) {
			for len(piece) > 0 && !slices.Contains(got, tooLong) {
				line, rest, fits := splitter.next(piece, int(limit))
				if !fits {
					line = []byte(tooLong)
				}
				if piece = rest; len(line) > 0 {
					got = append(got, string(line))
				}
				if len(splitter.unfinished) > int(limit) {
					t.Fatalf("holding %d bytes", len(splitter.unfinished))
				}
			}
		}
		if want := splitAtOnce(input, int(limit)); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
