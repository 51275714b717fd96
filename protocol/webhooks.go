package protocol

import (
	"reflect"
	"slices"
	"strings"
	"time"
)

// Limits on webhooks and the before-send hook.
const (
	// MaxWebhooks bounds a workspace's webhooks.
	MaxWebhooks = 20
	// MaxWebhookChannels bounds the channels that one webhook names.
	MaxWebhookChannels = 200

	// DefaultSendHookTimeout is how long the hook has to answer unless an admin sets it.
	DefaultSendHookTimeout = 2 * time.Second
	// MaxSendHookTimeout is the most that can be set.
	MaxSendHookTimeout = 5 * time.Second
)

// WebhookSettings are what an admin chooses for a webhook.
type WebhookSettings struct {
	URL           string      `json:"url"`
	EventTypes    []FrameType `json:"event_types,omitempty" doc:"The types of event to send; by default all."`
	ChannelIDs    []string    `json:"channel_ids,omitempty" doc:"The channels to send from; by default all."`
	TemporaryText bool        `json:"temporary_text,omitzero" doc:"Send the text, blocks, metadata and files of messages in temporary channels too."`
	Paused        bool        `json:"paused,omitzero" doc:"Events wait until it is unset. A receiver sets it by answering 410."`
}

// Validate checks all but the URL, which depends on the server's flags.
func (s *WebhookSettings) Validate() error {
	for i, eventType := range s.EventTypes {
		if !slices.Contains(eventTypes(), string(eventType)) {
			return Errorf(CodeInvalidArgument, "event_types has %.40q, which is not one of %s", eventType, strings.Join(eventTypes(), ", "))
		}
		if slices.Contains(s.EventTypes[:i], eventType) {
			return Errorf(CodeInvalidArgument, "event_types lists %q twice", eventType)
		}
	}
	if len(s.ChannelIDs) > MaxWebhookChannels {
		return Errorf(CodeTooLarge, "channel_ids lists %d channels; the limit is %d", len(s.ChannelIDs), MaxWebhookChannels)
	}
	for _, id := range s.ChannelIDs {
		if err := CheckChannelID("each of channel_ids", id); err != nil {
			return err
		}
	}
	return nil
}

// eventTypes reads the list that describes [Event], so that the two cannot differ.
func eventTypes() []string {
	field, _ := reflect.TypeFor[Event]().FieldByName("Type")
	return strings.Split(field.Tag.Get("enum"), ",")
}

// WebhookUpdate changes the [WebhookSettings] that it holds.
type WebhookUpdate struct {
	URL           *string      `json:"url,omitzero"`
	EventTypes    *[]FrameType `json:"event_types,omitzero" doc:"An empty list means all."`
	ChannelIDs    *[]string    `json:"channel_ids,omitzero" doc:"An empty list means all."`
	TemporaryText *bool        `json:"temporary_text,omitzero"`
	Paused        *bool        `json:"paused,omitzero"`
}

// Webhook is a receiver of a workspace's events.
type Webhook struct {
	ID string `json:"id"`
	WebhookSettings
	CreatedAt TS            `json:"created_at"`
	Secret    string        `json:"secret,omitzero" doc:"Given only when it is created or rotated."`
	State     *WebhookState `json:"state,omitzero" doc:"Given only by GET."`
}

// WebhookState is how delivery stands, over all channels.
type WebhookState struct {
	Failing      bool   `json:"failing" doc:"The last attempt in some channel failed."`
	FailingSince TS     `json:"failing_since,omitzero" doc:"The first failure of the event that has been failing longest."`
	Attempts     int    `json:"attempts,omitzero" doc:"How often that event has been tried."`
	LastError    string `json:"last_error,omitzero" doc:"Why its last attempt failed."`
	ChannelID    string `json:"channel_id,omitzero" doc:"Its channel."`
	Seq          uint64 `json:"seq,omitzero" doc:"Its seq."`

	Waiting        uint64 `json:"waiting,omitzero" doc:"At least this many events have yet to be sent or passed over."`
	WaitingSince   TS     `json:"waiting_since,omitzero" doc:"About when the oldest of them happened."`
	SkippedThrough TS     `json:"skipped_through,omitzero" doc:"Present if it fell behind what the server keeps: events up to this time may never have been sent. A replay clears it."`
	Incomplete     bool   `json:"incomplete,omitzero" doc:"Some core did not answer, so there may be more to tell."`
}

// WebhookList is all of a workspace's webhooks.
type WebhookList struct {
	Webhooks []Webhook         `json:"webhooks"`
	SendHook *SendHookSettings `json:"send_hook,omitzero" doc:"The before-send hook, if there is one."`
}

// ReplayRequest moves a webhook to a moment, back or forward.
type ReplayRequest struct {
	From TS `json:"from" doc:"Events from this time on are sent, again if need be; earlier ones that still wait are not."`
}

// WebhookPayload is the body that a webhook's receiver gets.
type WebhookPayload struct {
	Type FrameType `json:"type"`
	// Timestamp is when the event happened.
	Timestamp time.Time `json:"timestamp"`
	Workspace string    `json:"workspace"`
	Data      Event     `json:"data"`
}

// SendHookSettings are what an admin chooses for the before-send hook.
type SendHookSettings struct {
	URL            string `json:"url"`
	TimeoutMS      int64  `json:"timeout_ms,omitzero" doc:"How long it has to answer: up to 5,000, and 2,000 by default."`
	AllowOnFailure bool   `json:"allow_on_failure,omitzero" doc:"Let a message through unchanged if the hook fails. By default the sender is told to retry."`
}

// SendHook is the backend that is asked before each send and edit.
type SendHook struct {
	SendHookSettings
	Secret string `json:"secret,omitzero" doc:"Given only when it is first set or rotated."`
}

// The types of [SendHookPayload].
const (
	TypeBeforeSend = "before_send"
	TypeBeforeEdit = "before_edit"
)

// SendHookPayload is the body that the before-send hook gets.
type SendHookPayload struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Workspace string    `json:"workspace"`
	Data      Draft     `json:"data"`
}

// Draft is a message that is about to be sent, or as an edit would leave it.
type Draft struct {
	ChannelID string `json:"channel_id"`
	UserID    string `json:"user_id"`
	// ActorID is the caller, if that is not UserID, and Role that of the caller's token.
	ActorID string `json:"actor_id,omitzero"`
	Role    Role   `json:"role,omitzero"`
	// TS names the message that is being edited.
	TS             TS        `json:"ts,omitzero"`
	ThreadTS       TS        `json:"thread_ts,omitzero"`
	IdempotencyKey string    `json:"idempotency_key,omitzero"`
	Text           string    `json:"text"`
	Blocks         []RawJSON `json:"blocks,omitempty"`
	Metadata       RawJSON   `json:"metadata,omitzero"`
	Files          []File    `json:"files,omitempty"`
}

// HookAction is what the before-send hook decides.
type HookAction string

// The actions.
const (
	HookAllow   HookAction = "allow"
	HookRefuse  HookAction = "refuse"
	HookRewrite HookAction = "rewrite"
)

// Verdict is the before-send hook's answer.
type Verdict struct {
	Action HookAction `json:"action"`
	// Reason, with HookRefuse, is shown to the sender.
	Reason string `json:"reason,omitzero"`
	// EditRequest, with HookRewrite, replaces the parts that it holds.
	EditRequest
}
