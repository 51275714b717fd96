// Package webpush sends pushes to browsers: RFC 8030, encrypted as in RFC 8291 and signed
// as in RFC 8292. A subscription's endpoint comes from a user, so it is under a netguard rule.
package webpush

import (
	"context"
	"crypto/ecdh"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"time"

	library "github.com/SherClockHolmes/webpush-go"

	"github.com/dunlin-im/dunlin/core/push/provider"
	"github.com/dunlin-im/dunlin/internal/netguard"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// recordBytes is the size to which every push is padded. The standard allows 4,096,
	// but a service that relays through FCM or APNs re-encodes it and has less room.
	recordBytes = 2048
	// maxPayloadBytes leaves out a record's header, padding delimiter and tag.
	maxPayloadBytes = recordBytes - 86 - 1 - 16
	authBytes       = 16
	leastWait       = time.Second
)

// Keys are a VAPID key pair, in base64url.
type Keys struct {
	Public  string `json:"public"`
	Private string `json:"private"`
}

// NewKeys generates a key pair.
func NewKeys() (keys Keys, err error) {
	keys.Private, keys.Public, err = library.GenerateVAPIDKeys()
	return keys, err
}

// Config is what a [Provider] needs.
type Config struct {
	// Keys returns the pair that subscriptions are bound to.
	Keys func(context.Context) (Keys, error)
	// Contact is a mailto: or https: URL at which a push service can reach the operator.
	Contact string
	Rule    netguard.Rule
}

// Provider is a [provider.Provider].
type Provider struct {
	config Config
	client *http.Client
}

// New returns a provider.
func New(config Config) *Provider { return &Provider{config, config.Rule.Client()} }

// Check implements [provider.Provider].
func (p *Provider) Check(address protocol.PushAddress) (protocol.PushAddress, error) {
	given := address.Subscription
	if given == nil || address.Token != "" {
		return address, protocol.Errorf(protocol.CodeInvalidArgument, "webpush takes a subscription, and no token")
	}
	if err := p.config.Rule.CheckURL(given.Endpoint); err != nil {
		return address, protocol.Errorf(protocol.CodeInvalidArgument, "subscription.endpoint is refused: %v", err)
	}
	point, auth := decode(given.Keys.P256DH), decode(given.Keys.Auth)
	if _, err := ecdh.P256().NewPublicKey(point); err != nil || len(auth) != authBytes {
		return address, protocol.Errorf(protocol.CodeInvalidArgument, "subscription.keys must have p256dh, a P-256 public key, and auth, of %d bytes, both in base64url", authBytes)
	}
	keys := protocol.PushSubscriptionKeys{P256DH: base64.RawURLEncoding.EncodeToString(point), Auth: base64.RawURLEncoding.EncodeToString(auth)}
	address.Subscription = &protocol.PushSubscription{Endpoint: given.Endpoint, Keys: keys}
	return address, nil
}

// decode returns nil for a key that is not base64url.
func decode(key string) []byte {
	raw, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(key, "="))
	if err != nil {
		return nil
	}
	return raw
}

// Send implements [provider.Provider].
func (p *Provider) Send(ctx context.Context, to protocol.PushAddress, push protocol.Push) provider.Result {
	payload, err := provider.Fit(push, maxPayloadBytes, func(push protocol.Push) ([]byte, error) { return protocol.Marshal(push) })
	if err != nil {
		return provider.Result{Outcome: provider.Refused, Reason: err.Error()}
	}
	keys, err := p.config.Keys(ctx)
	if err != nil {
		return provider.Result{Outcome: provider.Retry, Reason: err.Error(), Wait: leastWait}
	}
	subscription := library.Subscription{Endpoint: to.Subscription.Endpoint, Keys: library.Keys{P256dh: to.Subscription.Keys.P256DH, Auth: to.Subscription.Keys.Auth}}
	response, err := library.SendNotificationWithContext(ctx, payload, &subscription, &library.Options{
		HTTPClient: p.client, RecordSize: recordBytes, TTL: int(provider.Lifetime.Seconds()), Urgency: library.UrgencyHigh,
		VAPIDPublicKey: keys.Public, VAPIDPrivateKey: keys.Private,
		Subscriber: strings.TrimPrefix(p.config.Contact, "mailto:"), // the library puts it back
	})
	if err != nil {
		return provider.Result{Outcome: provider.Retry, Reason: netguard.Explain(err), Wait: leastWait}
	}
	defer response.Body.Close()
	netguard.Discard(response)
	return judge(response)
}

func judge(response *http.Response) provider.Result {
	status := response.StatusCode
	result := provider.Result{Outcome: provider.Refused, Reason: fmt.Sprint("status ", status)}
	switch {
	case status/100 == 2:
		return provider.Result{}
	case status == http.StatusNotFound, status == http.StatusGone:
		result.Outcome = provider.Gone
	case status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		result.Outcome, result.Wait = provider.Retry, max(leastWait, retry.After(response.Header))
	}
	return result
}

// Close implements [provider.Provider].
func (p *Provider) Close() { p.client.CloseIdleConnections() }
