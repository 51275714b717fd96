package target

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const (
	tokenLife   = 24 * time.Hour
	historyPoll = 100 * time.Millisecond
)

// Attach returns the clients' side of a server that the caller runs. It has no nodes.
func Attach(baseURL, secret string, client *http.Client) *Target {
	return &Target{Edges: []string{baseURL}, secret: secret, http: client}
}

// Client returns a client that stays on one edge. Edges are numbered round and round,
// so any number names one.
func (t *Target) Client(user string, role protocol.Role, edge int) (*dunlin.Client, error) {
	signed, err := t.sign(user, role)
	if err != nil {
		return nil, err
	}
	return dunlin.New(dunlin.Config{URL: t.edge(edge), StayOnURL: true, Token: signed, HTTPClient: t.http, TLS: t.TLS})
}

// Dial opens a member's bare connection to an edge, numbered as for [Target.Client].
func (t *Target) Dial(ctx context.Context, user string, edge int) (*wire.Conn, error) {
	signed, err := t.sign(user, protocol.RoleMember)
	if err != nil {
		return nil, err
	}
	return wire.Dial(ctx, t.edge(edge), signed)
}

// Token returns a member's token, for a request that is made by hand.
func (t *Target) Token(user string) (string, error) { return t.sign(user, protocol.RoleMember) }

func (t *Target) edge(number int) string { return t.Edges[number%len(t.Edges)] }

func (t *Target) sign(user string, role protocol.Role) (string, error) {
	return token.Sign([]byte(t.secret), protocol.Identity{User: user, Role: role}, time.Now().Add(tokenLife))
}

// AwaitHistory returns once every commit has been projected into history.
func (t *Target) AwaitHistory(ctx context.Context) error {
	admin, err := t.Client("history-watcher", protocol.RoleAdmin, 0)
	for err == nil {
		var status protocol.Status
		status, err = admin.Status(ctx)
		if !slices.ContainsFunc(status.Shards, func(shard protocol.ShardStatus) bool { return shard.LagCommits > 0 }) {
			break
		}
		err = command.Sleep(ctx, historyPoll)
	}
	if err != nil {
		return fmt.Errorf("wait for history to catch up: %w", err)
	}
	return nil
}

// AddMembers adds any number of users, and returns the channel's seq after the last.
func AddMembers(ctx context.Context, client *dunlin.Client, channelID string, users []string) (seq uint64, err error) {
	for some := range slices.Chunk(users, protocol.MaxUsersPerRequest) {
		added, err := client.AddMembers(ctx, channelID, some...)
		if err != nil {
			return 0, err
		}
		seq = added.Seq
	}
	return seq, nil
}

// Users returns count made-up user ids, in order.
func Users(count int) []string {
	users := make([]string, count)
	for i := range users {
		users[i] = fmt.Sprintf("member-%07d", i)
	}
	return users
}
