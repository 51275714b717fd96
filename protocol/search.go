package protocol

// Limits on a search.
const (
	// MaxQueryChars bounds a query, in Unicode code points.
	MaxQueryChars = 2000
	// MaxQueryWords bounds a query's words, phrases and filters.
	MaxQueryWords = 150
	// MaxHighlights bounds the highlights in one text.
	MaxHighlights = 200
)

// Highlight is a stretch of text that matched. It counts UTF-16 code units, as strings
// do in JavaScript, Java and Swift's NSString.
type Highlight struct {
	Start int `json:"start" doc:"In UTF-16 code units, so in JavaScript the match is text.slice(start, end)."`
	End   int `json:"end"`
}
