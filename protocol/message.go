package protocol

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// Message is a chat message. An [Event] of another type fills the same first
// four fields.
type Message struct {
	ChannelID      string    `json:"channel_id"`
	Seq            uint64    `json:"seq" doc:"The place in the channel's log: 1, 2, 3, with no gap."`
	TS             TS        `json:"ts,omitzero" doc:"The id: Unix seconds and microseconds, unique in the channel and rising with seq."`
	UserID         string    `json:"user_id,omitzero" doc:"Who sent the message or made the change."`
	Text           string    `json:"text,omitzero" doc:"Byte for byte as it was sent."`
	IdempotencyKey string    `json:"idempotency_key,omitzero"`
	ActorID        string    `json:"actor_id,omitzero" doc:"The backend that posted this as user_id."`
	Blocks         []RawJSON `json:"blocks,omitempty"`
	Metadata       RawJSON   `json:"metadata,omitzero"`
	Files          []File    `json:"files,omitempty"`
	ThreadTS       TS        `json:"thread_ts,omitzero" doc:"In a reply, the ts of its thread's root."`
	ExpiresTS      TS        `json:"expires_ts,omitzero" doc:"When it disappears. No event says so: a client hides it by itself."`
	EditedTS       TS        `json:"edited_ts,omitzero" doc:"When it was last edited."`
	OriginalTS     TS        `json:"original_ts,omitzero" doc:"In an imported message that could not keep its ts: the one that it had."`
	Imported       bool      `json:"imported,omitzero" doc:"It came from an import, and caused no push or webhook."`
	Deleted        bool      `json:"deleted,omitzero" doc:"A deleted root, which stays without its content while it has replies."`
	Thread
	Reactions []Reaction `json:"reactions,omitempty" doc:"In the order first used."`
	PinnedBy  string     `json:"pinned_by,omitzero"`
}

// File is a file that a message carries.
type File struct {
	ID           string `json:"id"`
	Name         string `json:"name"`
	Size         int64  `json:"size"`
	ContentType  string `json:"content_type"`
	Width        int    `json:"width,omitzero" doc:"Of an image, in pixels."`
	Height       int    `json:"height,omitzero"`
	HasThumbnail bool   `json:"has_thumbnail,omitzero"`
}

// SendRequest posts a message, over REST or the socket.
type SendRequest struct {
	ChannelID      string    `json:"channel_id"`
	Text           string    `json:"text" required:"false" doc:"A mention is <@user_id>, <!channel> or <!here>."`
	IdempotencyKey string    `json:"idempotency_key,omitzero" doc:"A repeat of this key, by this user in this channel, gives the first message again."`
	AfterKey       string    `json:"after_key,omitzero" doc:"Store this message only if the one with that idempotency key is stored. It keeps order among sends that do not wait for each other."`
	AsUser         string    `json:"as_user,omitzero" doc:"Post as this member. Needs the server or admin role."`
	ThreadTS       TS        `json:"thread_ts,omitzero" doc:"Reply in the thread of this message, whether it is the root or a reply."`
	Blocks         []RawJSON `json:"blocks,omitempty" doc:"The app's own rich content."`
	Files          FileIDs   `json:"files,omitempty" doc:"The sender's uploads: each an id, or an object of which only the id is read."`
	Metadata       RawJSON   `json:"metadata,omitzero" doc:"The app's own data."`
}

// Validate checks the request against the limits.
func (r *SendRequest) Validate() error {
	if r.Text == "" && len(r.Blocks) == 0 && len(r.Files) == 0 {
		return EmptyMessage()
	}
	if r.AsUser != "" {
		if err := CheckID("as_user", r.AsUser); err != nil {
			return err
		}
	}
	return cmp.Or(
		CheckChannelID("channel_id", r.ChannelID),
		checkKey("idempotency_key", r.IdempotencyKey),
		checkKey("after_key", r.AfterKey),
		checkContent(r.Text, r.Blocks, r.Metadata),
		checkFiles(r.Files),
	)
}

// EmptyMessage returns the refusal of a message that would hold nothing.
func EmptyMessage() error {
	return Errorf(CodeInvalidArgument, "a message needs text, blocks or files")
}

func checkContent(text string, blocks []RawJSON, metadata RawJSON) error {
	blockBytes := 0
	for _, block := range blocks {
		if block.Kind() != '{' {
			return Errorf(CodeInvalidArgument, "each of blocks must be a JSON object")
		}
		blockBytes += len(block)
	}
	return cmp.Or(checkChars("text", text, MaxTextChars), checkBytes("blocks", blockBytes, MaxBlocksBytes), checkMetadata(metadata))
}

func checkFiles(ids []string) error {
	if len(ids) > MaxFiles {
		return Errorf(CodeTooLarge, "files lists %d files; the limit is %d a message", len(ids), MaxFiles)
	}
	for i, id := range ids {
		if err := CheckID("each of files", id); err != nil {
			return err
		}
		if slices.Contains(ids[:i], id) {
			return Errorf(CodeInvalidArgument, "files lists %q twice", id)
		}
	}
	return nil
}

func checkKey(field, key string) error {
	return cmp.Or(checkBytes(field, len(key), MaxKeyBytes), checkPrintable(field, key))
}

// EditRequest replaces those parts of a message that it holds.
type EditRequest struct {
	Text     *string    `json:"text,omitzero"`
	Blocks   *[]RawJSON `json:"blocks,omitzero" doc:"An empty list removes them."`
	Metadata RawJSON    `json:"metadata,omitzero" doc:"null removes it."`
}

// Validate checks the request against the limits.
func (r *EditRequest) Validate() error {
	if r.Text == nil && r.Blocks == nil && r.Metadata == nil {
		return Errorf(CodeInvalidArgument, "an edit needs text, blocks or metadata")
	}
	return checkContent(*cmp.Or(r.Text, new("")), *cmp.Or(r.Blocks, new([]RawJSON)), r.Metadata)
}

// Sent names a stored message. After a change to one, it names that message, and Seq
// is how far the channel's log then reached.
type Sent struct {
	ChannelID string `json:"channel_id"`
	Seq       uint64 `json:"seq"`
	TS        TS     `json:"ts"`
}

// Ref names the message.
func (s Sent) Ref() MessageRef { return MessageRef{ChannelID: s.ChannelID, TS: s.TS} }

// Ref names the message.
func (m *Message) Ref() MessageRef { return MessageRef{ChannelID: m.ChannelID, TS: m.TS} }

// The mentions of every member. Both count as a mention, and only MentionChannel is
// pushed to those who are away.
const (
	MentionChannel = "<!channel>"
	MentionHere    = "<!here>"
)

// MentionsEveryone reports whether text holds either mention of every member.
func MentionsEveryone(text string) bool {
	return strings.Contains(text, "<!") && (strings.Contains(text, MentionChannel) || strings.Contains(text, MentionHere))
}

// Mentions yields the user id of each <@user_id> in text, repeats included.
func Mentions(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for {
			_, rest, found := strings.Cut(text, "<@")
			end := strings.IndexAny(rest, "<>")
			if !found || end < 0 {
				return
			}
			if rest[end] == '>' && end > 0 && !yield(rest[:end]) {
				return
			}
			text = rest[end:]
		}
	}
}
