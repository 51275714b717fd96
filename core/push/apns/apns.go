// Package apns sends pushes through the Apple Push Notification service.
package apns

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/sideshow/apns2"
	"github.com/sideshow/apns2/payload"
	"github.com/sideshow/apns2/token"

	"github.com/dunlin-im/dunlin/core/push/provider"
	"github.com/dunlin-im/dunlin/internal/netguard"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	maxPayloadBytes = 4096
	// Tokens are 32 bytes today, but Apple says not to rely on their length.
	maxTokenBytes = 200

	// serverErrorWait is Apple's rule for a 5xx. It gives no figure for the other two.
	serverErrorWait = 15 * time.Minute
	throttledWait   = time.Minute
	connectionWait  = time.Second

	// pingAfter finds a connection that died while idle before a push is lost on it.
	pingAfter = time.Minute
)

// Config is the operator's account with Apple.
type Config struct {
	URL string
	// Key is the content of a .p8 file.
	Key           []byte
	KeyID, TeamID string
	// Topic is the app's bundle id.
	Topic string
}

// Provider is a [provider.Provider].
type Provider struct {
	client *apns2.Client
	topic  string
}

// New checks the key, and makes no connection.
func New(config Config) (*Provider, error) {
	key, err := token.AuthKeyFromBytes(config.Key)
	if err != nil {
		return nil, fmt.Errorf("read the APNs key: %w", err)
	}
	signer := &token.Token{AuthKey: key, KeyID: config.KeyID, TeamID: config.TeamID}
	if _, err := signer.Generate(); err != nil {
		return nil, fmt.Errorf("sign with the APNs key: %w", err)
	}
	var onlyHTTP2 http.Protocols
	onlyHTTP2.SetHTTP2(true)
	onlyHTTP2.SetUnencryptedHTTP2(true)
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, Protocols: &onlyHTTP2, HTTP2: &http.HTTP2Config{SendPingTimeout: pingAfter}}
	client := &apns2.Client{Host: strings.TrimSuffix(config.URL, "/"), Token: signer, HTTPClient: &http.Client{Transport: transport}}
	return &Provider{client: client, topic: config.Topic}, nil
}

// Check implements [provider.Provider].
func (*Provider) Check(address protocol.PushAddress) (protocol.PushAddress, error) {
	raw, err := hex.DecodeString(address.Token)
	if err != nil || len(raw) == 0 || len(raw) > maxTokenBytes || address.Subscription != nil {
		return address, protocol.Errorf(protocol.CodeInvalidArgument, "apns takes a token of 1 to %d bytes in hexadecimal, and no subscription", maxTokenBytes)
	}
	address.Token = hex.EncodeToString(raw)
	return address, nil
}

// encode uses the package that the library encodes with, whose escapes count toward the limit.
func encode(push protocol.Push) ([]byte, error) {
	return json.Marshal(payload.NewPayload().AlertTitle(push.Title).AlertBody(push.Body).Badge(int(push.Badge)).
		Sound("default").ThreadID(push.Data.ChannelID).MutableContent().Custom("data", push.Data))
}

// Send implements [provider.Provider].
func (p *Provider) Send(ctx context.Context, to protocol.PushAddress, push protocol.Push) provider.Result {
	encoded, err := provider.Fit(push, maxPayloadBytes, encode)
	if err != nil {
		return provider.Result{Outcome: provider.Refused, Reason: err.Error()}
	}
	response, err := p.client.PushWithContext(ctx, &apns2.Notification{
		DeviceToken: to.Token, Topic: p.topic, Payload: encoded,
		PushType: apns2.PushTypeAlert, Priority: apns2.PriorityHigh, Expiration: time.Now().Add(provider.Lifetime),
	})
	if err != nil {
		return provider.Result{Outcome: provider.Retry, Reason: netguard.Explain(err), Wait: connectionWait}
	}
	return judge(response)
}

func judge(response *apns2.Response) provider.Result {
	result := provider.Result{Outcome: provider.Refused, Reason: fmt.Sprintf("status %d, %.60s", response.StatusCode, response.Reason)}
	switch status, reason := response.StatusCode, response.Reason; {
	case response.Sent():
		return provider.Result{}
	case status == http.StatusGone, reason == apns2.ReasonBadDeviceToken, reason == apns2.ReasonDeviceTokenNotForTopic:
		result.Outcome, result.GoneAt = provider.Gone, response.Timestamp.Time
	case status >= http.StatusInternalServerError:
		result.Outcome, result.Wait, result.Alone = provider.Retry, serverErrorWait, true
	case status == http.StatusTooManyRequests, reason == apns2.ReasonExpiredProviderToken:
		result.Outcome, result.Wait = provider.Retry, throttledWait
	case reason == apns2.ReasonIdleTimeout:
		result.Outcome, result.Wait = provider.Retry, connectionWait
	}
	return result
}

// Close implements [provider.Provider].
func (p *Provider) Close() { p.client.CloseIdleConnections() }
