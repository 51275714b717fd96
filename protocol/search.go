package protocol

// Limits on a search.
const (
	// MaxQueryChars bounds what is read of a query, in Unicode code points.
	MaxQueryChars = 2000
	// MaxQueryWords bounds the words, phrases and filters that are read.
	MaxQueryWords = 150
	// MaxSearchChannels bounds a search's channel_ids.
	MaxSearchChannels = 10_000
	// MaxHighlights bounds the highlights in one text.
	MaxHighlights = 200
	// DefaultSearchItems is a page of hits when no limit is given.
	DefaultSearchItems = 20
)

// SearchOrder is the order of a search's hits.
type SearchOrder string

// The orders.
const (
	ByRelevance SearchOrder = "relevance"
	ByNewest    SearchOrder = "newest"
)

// SearchRequest finds messages that the caller may read.
type SearchRequest struct {
	Query      string      `json:"query" required:"false" doc:"Words, \"phrases\", -excluded, prefix*, from:USER, in:CHANNEL, before:DATE, after:DATE, on:DATE, has:file and is:thread. Any text is valid."`
	ChannelIDs []string    `json:"channel_ids,omitempty" doc:"Only in these channels. Those that the caller may not read add nothing."`
	FromUser   string      `json:"from_user,omitzero"`
	DateRange  DateRange   `json:"date_range,omitzero"`
	TimeZone   string      `json:"time_zone,omitzero" doc:"Where days begin, such as Europe/Paris or -05:00. By default UTC."`
	Sort       SearchOrder `json:"sort,omitzero" enum:"relevance,newest" doc:"By default relevance."`
	Cursor     string      `json:"cursor,omitzero" doc:"The next_cursor of the page before, with the rest of the request the same."`
	Limit      int         `json:"limit,omitzero" doc:"The most hits in the page, up to 1,000. By default 20."`
}

// DateRange is a stretch of time. It includes both ends, and either may be left out.
type DateRange struct {
	From string `json:"from,omitzero" doc:"A date such as 2027-01-31, a time in RFC 3339, or a ts."`
	To   string `json:"to,omitzero" doc:"Likewise. A date includes its whole day."`
}

// Validate checks what needs no parsing.
func (r *SearchRequest) Validate() error {
	switch {
	case r.Sort != "" && r.Sort != ByRelevance && r.Sort != ByNewest:
		return Errorf(CodeInvalidArgument, "sort %.40q is not relevance or newest", r.Sort)
	case r.Limit < 0 || r.Limit > MaxPageItems:
		return Errorf(CodeInvalidArgument, "limit is %d; it must be from 1 to %d", r.Limit, MaxPageItems)
	case len(r.ChannelIDs) > MaxSearchChannels:
		return Errorf(CodeTooLarge, "channel_ids lists %d channels; the limit is %d", len(r.ChannelIDs), MaxSearchChannels)
	}
	for _, id := range r.ChannelIDs {
		if err := CheckChannelID("each of channel_ids", id); err != nil {
			return err
		}
	}
	if r.FromUser != "" {
		return CheckID("from_user", r.FromUser)
	}
	return nil
}

// SearchPage is a page of hits.
type SearchPage struct {
	Messages       []SearchHit `json:"messages"`
	Total          int         `json:"total" doc:"How many messages that the caller may read match, on all pages. Counting stops at 10,000."`
	Incomplete     bool        `json:"incomplete,omitzero" doc:"A lost or new index is still being filled from history, so older messages may be missing."`
	Shortened      bool        `json:"query_shortened,omitzero" doc:"The query went on past a limit, so only its start was used."`
	MissingRegions []string    `json:"missing_regions,omitempty" doc:"Regions that did not answer, whose messages are left out."`
	Paging
}

// SearchHit is a message that matched, as it stands now.
type SearchHit struct {
	Message
	ChannelName    string          `json:"channel_name,omitzero"`
	Permalink      string          `json:"permalink" doc:"Opens the message in the chat page. It is relative to the server's URL."`
	Highlights     []Highlight     `json:"highlights,omitempty" doc:"What matched in text, in order."`
	FileHighlights []FileHighlight `json:"file_highlights,omitempty" doc:"The files whose names matched."`
}

// Highlight is a stretch of text that matched. It counts UTF-16 code units, as strings
// do in JavaScript, Java and Swift's NSString.
type Highlight struct {
	Start int `json:"start" doc:"In UTF-16 code units, so in JavaScript the match is text.slice(start, end)."`
	End   int `json:"end"`
}

// FileHighlight is what matched in a file's name.
type FileHighlight struct {
	FileID     string      `json:"file_id"`
	Highlights []Highlight `json:"highlights"`
}

// Permalink returns the address of a message in the chat page, relative to the server's URL.
func Permalink(channelID string, ts TS) string {
	return "/#/channels/" + channelID + "/messages/" + ts.String()
}

// ReindexStatus is the state of each region's search index.
type ReindexStatus struct {
	Regions []RegionIndex `json:"regions"`
}

// RegionIndex is the latest rebuild of one region's index.
type RegionIndex struct {
	Region     string `json:"region"`
	Rebuilding bool   `json:"rebuilding"`
	StartedTS  TS     `json:"started_ts,omitzero"`
	Shards     int    `json:"shards"`
	ShardsDone int    `json:"shards_done"`
	Channels   uint64 `json:"channels" doc:"Channels read to their end so far."`
	Messages   uint64 `json:"messages" doc:"Messages indexed from history so far."`
	Error      string `json:"error,omitzero" doc:"Why the region gave no answer. The other fields are then unknown."`
}
