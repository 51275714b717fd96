package clients

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/bench/chaos/history"
	"github.com/dunlin-im/dunlin/protocol"
)

// haste bounds the wait of a sender who gives up early, and so races their own retry.
const haste = 30 * time.Millisecond

// act does one thing at random. Its errors are in the record.
func (t *turn) act(ctx context.Context) {
	ch, user := pick(t.random, t.channels), pick(t.random, regulars)
	old, reader := ch.pick(t.random, &ch.messages), user
	if t.random.IntN(3) == 0 {
		reader = pick(t.random, visitors)
	}
	switch percent := t.random.IntN(100); {
	case percent < 22:
		_, _ = t.post(ctx, ch, t.draft(user), nil)
	case percent < 28 && old.Thread == 0:
		_, _ = t.post(ctx, ch, t.draft(user), &old)
	case percent < 28:
		_, _ = t.post(ctx, ch, t.draft(user), new(ch.pick(t.random, &ch.roots)))
	case percent < 30:
		_, _ = t.postFile(ctx, ch, user)
	case percent < 33:
		t.race(ctx, ch, t.draft(user))
	case percent < 38:
		_ = t.send(ctx, ch.id, &old)
	case percent < 45:
		_ = t.edit(ctx, ch, old)
	case percent < 50:
		_ = t.delete(ctx, ch, old)
	case percent < 54:
		_ = t.setMember(ctx, ch, pick(t.random, visitors), pick(t.random, []history.Op{history.Add, history.Remove}))
	default:
		t.readAtRandom(ctx, ch, reader, old)
	}
}

func (t *turn) draft(user string) message {
	return message{Item: history.Item{Type: protocol.TypeMessage, User: user, Text: t.newText()}}
}

// send tries once, over REST or the sender's socket, and fills in what the ack says.
func (t *turn) send(ctx context.Context, channelID string, m *message) (err error) {
	call := history.Call{Op: history.Send, Channel: channelID, Text: m.Text}
	body := protocol.SendRequest{ChannelID: channelID, Text: m.Text, IdempotencyKey: m.Text, ThreadTS: m.Thread}
	if m.file != "" {
		body.Files = protocol.FileIDs{m.file}
	}
	var sent protocol.Sent
	if conn := t.devices[m.User].connection(); conn != nil && t.random.IntN(2) == 0 {
		sent, err = conn.send(ctx, call, body)
	} else {
		sent, err = ask(ctx, t, call, post(member(m.User), "/v1/messages", body), noteSent)
	}
	m.Channel, m.Seq, m.TS = channelID, sent.Seq, sent.TS
	return err
}

// post sends a message, or a reply to root, until its outcome is known.
func (t *turn) post(ctx context.Context, ch *channel, m message, root *message) (message, error) {
	if root != nil {
		m.Thread = root.TS
	}
	err := persist(ctx, func() error { return t.send(ctx, ch.id, &m) })
	if err == nil {
		ch.remember(m, root)
	}
	return m, err
}

func (t *turn) postFile(ctx context.Context, ch *channel, user string) (message, error) {
	m := t.draft(user)
	upload := post(member(user), "/v1/files?name=attached.txt&channel_id="+ch.id, []byte(m.Text))
	file, err := ask[protocol.File](ctx, t, history.Call{Op: history.Other, Text: "upload"}, upload, nil)
	if err != nil {
		return m, err
	}
	m.file = file.ID
	return t.post(ctx, ch, m, nil)
}

// race sends one key three times at once. One try is abandoned early.
func (t *turn) race(ctx context.Context, ch *channel, m message) {
	hasty, cancel := context.WithTimeout(ctx, time.Duration(t.random.Int64N(int64(haste))))
	defer cancel()
	var racing sync.WaitGroup
	for _, ctx := range []context.Context{hasty, ctx, ctx} {
		own := t.fork()
		racing.Go(func() { _ = own.send(ctx, ch.id, new(m)) })
	}
	racing.Wait()
}

func messagePath(channelID string, ts protocol.TS) string {
	return fmt.Sprintf("/v1/channels/%s/messages/%v", channelID, ts)
}

// edit makes up a new text for each try, so no two edits are alike.
func (t *turn) edit(ctx context.Context, ch *channel, m message) error {
	call := history.Call{Op: history.Edit, Channel: ch.id, Target: m.Seq, Text: t.newText()}
	r := request{member(m.User), http.MethodPatch, messagePath(ch.id, m.TS), protocol.EditRequest{Text: &call.Text}}
	_, err := ask[[]byte](ctx, t, call, r, nil)
	return err
}

func (t *turn) delete(ctx context.Context, ch *channel, m message) error {
	call := history.Call{Op: history.Delete, Channel: ch.id, Target: m.Seq}
	return t.change(ctx, ch, call, request{member(m.User), http.MethodDelete, messagePath(ch.id, m.TS), nil})
}

func (t *turn) setMember(ctx context.Context, ch *channel, user string, op history.Op) error {
	r := post(backend, "/v1/channels/"+ch.id+"/members", protocol.AddMembersRequest{UserIDs: []string{user}})
	if op == history.Remove {
		r = request{backend, http.MethodDelete, r.path + "/" + user, nil}
	}
	return t.change(ctx, ch, history.Call{Op: op, Channel: ch.id, Member: user}, r)
}

func (t *turn) change(ctx context.Context, ch *channel, call history.Call, r request) error {
	sent, err := ask(ctx, t, call, r, noteSent)
	ch.reach(sent.Seq)
	return err
}

// create makes a private channel.
func (t *turn) create(ctx context.Context, id, region string, members ...string) error {
	body := protocol.CreateChannelRequest{Kind: protocol.KindPrivate, ID: id, Region: region, Members: members}
	_, err := insist(ctx, t, history.Call{Op: history.Create, Channel: id}, post(backend, "/v1/channels", body), noteSent)
	return err
}
