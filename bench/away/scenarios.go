package main

import (
	"context"
	"crypto/ecdh"
	"crypto/rand"
	"encoding/base64"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const (
	// deadPath is where the receiver never answers.
	deadPath      = "/dead"
	parallelSetUp = 16
)

// scenario is what is turned on for one run.
type scenario struct {
	name     string
	turnOn   func(ctx context.Context, b *bench, admin *dunlin.Client) error
	delivers bool
}

func scenarios() []scenario {
	webhook := func(path string) func(context.Context, *bench, *dunlin.Client) error {
		return func(ctx context.Context, b *bench, admin *dunlin.Client) error {
			_, err := admin.CreateWebhook(ctx, protocol.WebhookSettings{URL: b.url + path})
			return err
		}
	}
	return []scenario{
		{"nothing", func(context.Context, *bench, *dunlin.Client) error { return nil }, false},
		{"a device of somebody else", func(ctx context.Context, b *bench, _ *dunlin.Client) error { return b.register(ctx, "bystander") }, false},
		{"a Web Push device for each recipient", func(ctx context.Context, b *bench, _ *dunlin.Client) error {
			return command.Each(ctx, len(b.away), parallelSetUp, func(ctx context.Context, i int) error { return b.register(ctx, b.away[i]) })
		}, true},
		{"a webhook", webhook("/"), true},
		{"a webhook that never answers", webhook(deadPath), false},
		{"a before-send hook", func(ctx context.Context, b *bench, admin *dunlin.Client) error {
			_, err := admin.SetSendHook(ctx, protocol.SendHookSettings{URL: b.url, TimeoutMS: protocol.MaxSendHookTimeout.Milliseconds()})
			return err
		}, true},
	}
}

func (b *bench) setUp(ctx context.Context, s scenario) error {
	admin, err := b.Client("admin", protocol.RoleAdmin, 0)
	if err != nil {
		return err
	}
	if err := command.Each(ctx, len(b.away), parallelSetUp, func(ctx context.Context, i int) error {
		_, err := admin.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindDM, ID: b.away[i], Members: []string{b.away[i], senderTo(b.away[i])}})
		return err
	}); err != nil {
		return err
	}
	return s.turnOn(ctx, b, admin)
}

// register gives a user a device, without making them active.
func (b *bench) register(ctx context.Context, user string) error {
	client, err := b.Client(user, protocol.RoleMember, 0)
	if err != nil {
		return err
	}
	key, err := ecdh.P256().GenerateKey(rand.Reader)
	if err != nil {
		return err
	}
	keys := protocol.PushSubscriptionKeys{P256DH: base64.RawURLEncoding.EncodeToString(key.PublicKey().Bytes()), Auth: rand.Text()[:22]}
	address := protocol.PushAddress{Provider: protocol.ProviderWebPush, Subscription: &protocol.PushSubscription{Endpoint: b.url + "/" + user, Keys: keys}}
	_, err = client.RegisterDevice(dunlin.Background(ctx), "browser", protocol.RegisterDeviceRequest{PushAddress: address})
	return err
}
