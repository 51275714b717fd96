//go:build linux

package peer

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"path/filepath"

	"github.com/gobwas/ws"

	"github.com/dunlin-im/dunlin/bench/compare/load"
	"github.com/dunlin-im/dunlin/bench/compare/order"
	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const requestsAtOnce = 16

// Dunlin is `dunlin serve` on its defaults, but for the rate limit. A group of two is a DM, and
// a larger one a private channel.
type Dunlin struct {
	*target.Target
	http     *http.Client
	channels []string // by group
}

func (d *Dunlin) configure(at *site) (args []string, err error) { //nolint:unparam // the signature is Driver's
	scheme, transport := "http://", &http.Transport{MaxIdleConnsPerHost: requestsAtOnce}
	if at.certificate != nil {
		scheme, transport.TLSClientConfig = "https://", at.certificate.Trust()
	}
	d.http = &http.Client{Transport: transport}
	d.Target = target.Attach(scheme+at.addresses[0], at.secret, d.http)
	at.env = []string{"DUNLIN_TOKEN_SECRET=" + at.secret, "DUNLIN_RATE_LIMIT=0"}
	return append([]string{"serve", "--data", filepath.Join(at.dir, "data"), "--listen", at.addresses[0]}, at.certificate.Flags()...), nil
}

func (d *Dunlin) provision(ctx context.Context, groups [][]string) error {
	defer d.http.CloseIdleConnections()
	backend, err := d.Client("backend", protocol.RoleServer, 0)
	if err != nil {
		return err
	}
	if err := process.Poll(ctx, func() (bool, error) { return backend.Ready(ctx) == nil, nil }); err != nil {
		return err
	}
	d.channels = make([]string, len(groups))
	return command.Each(ctx, len(groups), requestsAtOnce, func(ctx context.Context, group int) error {
		request := protocol.CreateChannelRequest{Kind: protocol.KindPrivate, ID: groupName(group), Members: groups[group]}
		if len(request.Members) == 2 {
			request.Kind, request.ID = protocol.KindDM, ""
		}
		channel, err := backend.CreateChannel(ctx, request)
		d.channels[group] = channel.ID
		return err
	})
}

// Dialect implements [load.Protocol].
func (*Dunlin) Dialect() load.Dialect {
	return load.Dialect{Path: protocol.ConnectPath, Op: ws.OpText, Rules: order.Rules{Echo: true, Consecutive: true}}
}

// Hello also syncs, if the user has been connected before.
func (d *Dunlin) Hello(c *load.Conn) {
	const hello = `{"type":"hello","token":"%s","device":"d"}` + "\n"
	switch token, err := d.Token(userName(c.User)); {
	case err != nil:
		c.Failf("sign a token: %w", err)
	case c.Cursor() == 0:
		c.Writef(hello, token)
	default:
		c.Writef(hello+`{"type":"sync","cursors":{"%s":%d}}`+"\n", token, d.channels[c.Group], c.Cursor())
	}
}

// Send implements [load.Protocol].
func (d *Dunlin) Send(c *load.Conn, text []byte) {
	c.Writef(`{"type":"send","id":%d,"channel_id":"%s","text":"%s","idempotency_key":"k%[1]d"}`+"\n", c.Sent, d.channels[c.Group], text)
}

// Decode implements [load.Protocol].
func (*Dunlin) Decode(c *load.Conn, message []byte) []byte { return decodeFrames(c, message) }

// seqMarker is the end of the name "seq", which is found sooner for starting with a rare letter.
const seqMarker = `q":`

func decodeFrames(c *load.Conn, frames []byte) []byte {
	for len(frames) > 0 {
		if wire.Is(frames, protocol.TypeMessage) {
			before, text, after := c.CutText(frames)
			c.Delivered(text, wire.Number(wire.After(before, seqMarker)))
			_, frames = cutLine(after)
			continue
		}
		var frame []byte
		switch frame, frames = cutLine(frames); {
		case wire.Is(frame, protocol.TypeAck):
			c.Acked(wire.Number(wire.After(frame, seqMarker)))
		case wire.Is(frame, protocol.TypeSynced) && wire.HasMore(frame):
			c.Writef(`{"type":"sync","more":true}` + "\n")
		case wire.Is(frame, protocol.TypeSynced), wire.Is(frame, protocol.TypeReady) && c.Cursor() == 0:
			c.Ready()
		case !wire.Is(frame, protocol.TypeReady) && !wire.Is(frame, protocol.TypeReceipt):
			c.Failf("%w", wire.Refusal(frame))
		}
	}
	return nil
}

func cutLine(p []byte) (line, rest []byte) {
	line, rest, _ = bytes.Cut(p, []byte{'\n'})
	return line, rest
}

// CheckHistory fails unless a group's history, read through REST, is exactly what was sent to it,
// with the seqs that the acks gave.
func (d *Dunlin) CheckHistory(ctx context.Context, pool *load.Pool, member *load.Conn) error {
	client, err := d.Client(userName(member.User), protocol.RoleMember, 0)
	if err != nil {
		return err
	}
	acked := map[uint64]order.ID{}
	for id, seq := range pool.Ledger.Messages(member.Group) {
		acked[seq] = id
	}
	channel := d.channels[member.Group]
	for message, err := range client.Messages(ctx, channel, dunlin.MessageQuery{Page: dunlin.Page{Limit: protocol.MaxPageItems}}) {
		if err != nil {
			return fmt.Errorf("read history: %w", err)
		}
		if id, known := acked[message.Seq]; !known || message.Text != string(load.AppendText(nil, id, pool.TextBytes)) {
			return fmt.Errorf("%w: seq %d in the history of %s is not what was acknowledged", order.ErrBroken, message.Seq, channel)
		}
		delete(acked, message.Seq)
	}
	if len(acked) > 0 {
		return fmt.Errorf("%w: the history of %s lacks %d acknowledged messages", order.ErrBroken, channel, len(acked))
	}
	return nil
}
