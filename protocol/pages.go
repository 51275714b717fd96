package protocol

// Paging ends a page of a list. While HasMore is set, pass NextCursor as the next
// request's cursor.
type Paging struct {
	HasMore    bool   `json:"has_more"`
	NextCursor string `json:"next_cursor,omitzero"`
}

// ChannelPage is a page of the caller's channels, latest activity first.
type ChannelPage struct {
	Channels       []Channel `json:"channels"`
	MissingRegions []string  `json:"missing_regions,omitempty" doc:"Regions that did not answer, whose channels are left out."`
	Paging
}

// MemberPage is a page of a channel's members, by user id.
type MemberPage struct {
	Members []Member `json:"members"`
	Paging
}

// MessagePage is a page of a channel's messages, newest first.
type MessagePage struct {
	Messages []Message `json:"messages"`
	Paging
}

// EventPage is a page of a channel's log, oldest first.
type EventPage struct {
	Events []Event `json:"events"`
	Paging
}
