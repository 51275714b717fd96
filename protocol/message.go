package protocol

import (
	"cmp"
	"iter"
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
}

// SendRequest posts a message, over REST or the socket.
type SendRequest struct {
	ChannelID      string    `json:"channel_id"`
	Text           string    `json:"text" doc:"A mention is <@user_id>."`
	IdempotencyKey string    `json:"idempotency_key,omitzero" doc:"A repeat of this key, by this user in this channel, gives the first message again."`
	AfterKey       string    `json:"after_key,omitzero" doc:"Store this message only if the one with that idempotency key is stored. It keeps order among sends that do not wait for each other."`
	AsUser         string    `json:"as_user,omitzero" doc:"Post as this member. Needs the server or admin role."`
	Blocks         []RawJSON `json:"blocks,omitempty" doc:"The app's own rich content."`
	Metadata       RawJSON   `json:"metadata,omitzero" doc:"The app's own data."`
}

// Validate checks the request against the limits.
func (r *SendRequest) Validate() error {
	if r.Text == "" && len(r.Blocks) == 0 {
		return Errorf(CodeInvalidArgument, "a message needs text or blocks")
	}
	if r.AsUser != "" {
		if err := CheckID("as_user", r.AsUser); err != nil {
			return err
		}
	}
	blockBytes := 0
	for _, block := range r.Blocks {
		if block.Kind() != '{' {
			return Errorf(CodeInvalidArgument, "each of blocks must be a JSON object")
		}
		blockBytes += len(block)
	}
	return cmp.Or(
		CheckChannelID("channel_id", r.ChannelID),
		checkChars("text", r.Text, MaxTextChars),
		checkKey("idempotency_key", r.IdempotencyKey),
		checkKey("after_key", r.AfterKey),
		checkBytes("blocks", blockBytes, MaxBlocksBytes),
		checkMetadata(r.Metadata),
	)
}

func checkKey(field, key string) error {
	return cmp.Or(checkBytes(field, len(key), MaxKeyBytes), checkPrintable(field, key))
}

// Sent names a stored message.
type Sent struct {
	ChannelID string `json:"channel_id"`
	Seq       uint64 `json:"seq"`
	TS        TS     `json:"ts"`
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
