package workspace

import "github.com/dunlin-im/dunlin/protocol"

// Webhook is a receiver of the workspace's events.
type Webhook struct {
	ID string `json:"id"`
	protocol.WebhookSettings
	Secrets   Secrets     `json:"secrets"`
	CreatedAt protocol.TS `json:"created_at"`
	// Run counts the replays. Each run has its own progress, and starts at From.
	Run  uint64      `json:"run"`
	From protocol.TS `json:"from"`
}

// SendHook is the backend that is asked before each send and edit.
type SendHook struct {
	protocol.SendHookSettings
	Secrets Secrets `json:"secrets"`
}

// Secrets sign requests: Current always, and Previous as well until PreviousUntil.
type Secrets struct {
	Current       string      `json:"current"`
	Previous      string      `json:"previous,omitzero"`
	PreviousUntil protocol.TS `json:"previous_until,omitzero"`
}
