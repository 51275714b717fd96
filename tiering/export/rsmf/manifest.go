package rsmf

import (
	"time"

	"github.com/dunlin-im/dunlin/tiering/export/record"
)

const version = "2.0.0"

// manifest is rsmf_manifest.json. Every id in it resolves inside it.
type manifest struct {
	Version       string         `json:"version"`
	Collection    string         `json:"eventcollectionid"`
	Participants  []participant  `json:"participants"`
	Conversations []conversation `json:"conversations"`
	Events        []*event       `json:"events"`
}

type participant struct {
	ID      string `json:"id"`
	Display string `json:"display"`
	Email   string `json:"email,omitzero"`
	Account string `json:"account_id"`
}

func participantOf(p record.Person) participant {
	return participant{ID: p.ID, Display: p.Display(), Email: p.Email, Account: p.ID}
}

type conversation struct {
	ID           string     `json:"id"`
	Display      string     `json:"display"`
	Platform     string     `json:"platform"`
	Type         string     `json:"type"`
	Participants []string   `json:"participants"`
	Custodian    string     `json:"custodian,omitzero"`
	Custom       properties `json:"custom,omitzero"`
}

type event struct {
	ID           string       `json:"id"`
	Type         string       `json:"type"`
	Conversation string       `json:"conversation"`
	Parent       string       `json:"parent,omitzero"`
	Participant  string       `json:"participant,omitzero"`
	Timestamp    time.Time    `json:"timestamp"`
	Body         string       `json:"body,omitzero"`
	Deleted      bool         `json:"deleted,omitzero"`
	Reactions    []reaction   `json:"reactions,omitempty"`
	Attachments  []attachment `json:"attachments,omitzero"`
	Edits        []edit       `json:"edits,omitzero"`
	Custom       properties   `json:"custom,omitzero"`

	// seqs are the events of the log that this one stands for.
	seqs []byte
	// lastEdit is the seq of the edit that gave Body, or zero.
	lastEdit int64
}

type reaction struct {
	Value        string   `json:"value"`
	Count        int      `json:"count"`
	Participants []string `json:"participants"`
}

type attachment struct {
	ID      string `json:"id"`
	Display string `json:"display"`
	Size    int64  `json:"size"`
}

type edit struct {
	Participant string    `json:"participant"`
	Timestamp   time.Time `json:"timestamp"`
	Previous    string    `json:"previous"`
	New         string    `json:"new"`
}

type property struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type properties []property

// add leaves out an empty value, which the schema forbids.
func (p *properties) add(name, value string) {
	if value != "" {
		*p = append(*p, property{name, value})
	}
}
