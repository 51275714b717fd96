package protocol

// Thread sums up the replies to a message that have not been deleted.
type Thread struct {
	ReplyCount   uint64   `json:"reply_count,omitzero"`
	LastReplyTS  TS       `json:"last_reply_ts,omitzero"`
	ReplyUserIDs []string `json:"reply_user_ids,omitempty" doc:"Up to 50 of those who replied, earliest first."`
}

// ThreadState is one user's place in a thread.
type ThreadState struct {
	ChannelID   string `json:"channel_id"`
	ThreadTS    TS     `json:"thread_ts"`
	Following   bool   `json:"following" doc:"Set by replying, by being mentioned in a reply, and for a root's author by the first reply."`
	LastReadSeq uint64 `json:"last_read_seq"`
}

// ThreadUpdate changes the caller's place in a thread.
type ThreadUpdate struct {
	Following *bool  `json:"following,omitzero"`
	ReadSeq   uint64 `json:"read_seq,omitzero" doc:"The seq of the last reply read. The cursor only rises."`
}

// ThreadStateNotice tells a user's own devices that their place in a thread changed.
type ThreadStateNotice struct {
	Header
	ThreadState
}

// ThreadView is a thread as one user sees it.
type ThreadView struct {
	ThreadState
	UnreadCount uint64   `json:"unread_count" doc:"In a followed thread, the replies after last_read_seq."`
	Root        *Message `json:"root,omitzero" doc:"Absent if it has expired, or is from before the caller's history begins."`
}

// ReplyPage is a page of a thread's replies, oldest first.
type ReplyPage struct {
	Messages []Message  `json:"messages"`
	Thread   ThreadView `json:"thread"`
	Paging
}

// ThreadPage is a page of the threads that the caller follows, latest reply first.
type ThreadPage struct {
	Threads        []ThreadView `json:"threads"`
	MissingRegions []string     `json:"missing_regions,omitempty" doc:"Regions that did not answer, whose threads are left out."`
	Paging
}
