// Package provider is what the push services have in common. Each is a package beside
// this one, and is tested against its mock in pushtest.
package provider

import (
	"context"
	"errors"
	"sort"
	"time"
	"unicode/utf8"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// Lifetime is how long a provider is asked to keep a push for a device that is offline.
	Lifetime = 24 * time.Hour
	// MaxTitleChars bounds a title, so that every provider has room for some of the body.
	MaxTitleChars = 100
)

// Provider hands pushes to one service.
type Provider interface {
	// Check returns an address in its one canonical form, or a *protocol.Error that says
	// why it can never work.
	Check(protocol.PushAddress) (protocol.PushAddress, error)
	// Send makes one attempt. It cuts the body to the service's limit.
	Send(context.Context, protocol.PushAddress, protocol.Push) Result
	// Close lets go of idle connections.
	Close()
}

// Outcome is what is to be done after an attempt.
type Outcome int

// The outcomes.
const (
	// Sent means that the service took the push.
	Sent Outcome = iota
	// Retry means that it may take it later.
	Retry
	// Refused means that it will not take this push, though the address may be good.
	Refused
	// Gone means that the address is to be forgotten.
	Gone
)

// Result is how an attempt ended.
type Result struct {
	Outcome Outcome
	// Reason is for the log, so it holds no token and no text.
	Reason string
	// Wait, for Retry, is the least that the service's rules allow. It is above zero.
	Wait time.Duration
	// Alone says that Wait is for this push, not for later ones to the address.
	Alone bool
	// GoneAt, if the service says, is when the address stopped working. A registration
	// made since then stands.
	GoneAt time.Time
}

const ellipsis = "…"

// Fit returns the encoding of a push in at most limit bytes, with as much of its body
// as that leaves room for.
func Fit(push protocol.Push, limit int, encode func(protocol.Push) ([]byte, error)) ([]byte, error) {
	body := push.Body
	if len(body) <= limit {
		if whole, err := encode(push); err != nil || len(whole) <= limit {
			return whole, err
		}
	}
	// Escapes make a character's encoded size uneven, so lengths are tried, not computed.
	cutTo := func(bytes int) ([]byte, error) {
		for bytes > 0 && !utf8.RuneStart(body[bytes]) {
			bytes--
		}
		push.Body = body[:bytes] + ellipsis
		return encode(push)
	}
	tooLong := sort.Search(min(len(body), limit), func(bytes int) bool {
		encoded, err := cutTo(bytes)
		return err != nil || len(encoded) > limit
	})
	if tooLong == 0 {
		return nil, errors.New("the push is too large even without its text")
	}
	return cutTo(tooLong - 1)
}
