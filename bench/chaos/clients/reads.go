package clients

import (
	"context"
	"strings"

	"github.com/dunlin-im/dunlin/bench/chaos/history"
	"github.com/dunlin-im/dunlin/protocol"
)

// pageItems is small, since the record has every item of every page.
const pageItems = 10

// readAtRandom reads a channel's end, or around an old message, which may be cold or deleted.
func (t *turn) readAtRandom(ctx context.Context, ch *channel, user string, old message) {
	switch share := t.random.IntN(20); {
	case share < 3:
		_, _ = t.readEvents(ctx, ch.id, user, max(ch.reached(), pageItems/2)-pageItems/2, pageItems)
	case share < 5:
		_, _ = t.readEvents(ctx, ch.id, user, old.Seq-1, pageItems)
	case share < 8:
		_, _ = t.readMessages(ctx, ch.id, user, history.Item{}, pageItems)
	case share < 10:
		_, _ = t.readMessages(ctx, ch.id, user, old.Item, pageItems)
	case share < 13:
		_ = t.readThread(ctx, user, ch.pick(t.random, &ch.roots))
	case share < 16:
		_ = t.readList(ctx, user)
	case share < 18 && t.cluster.Search != nil:
		_ = t.search(ctx, user, pick(t.random, strings.Fields(old.Text)))
	default:
		_ = t.download(ctx, user, ch.pick(t.random, &ch.withFiles))
	}
}

func itemsOf(messages []protocol.Message) (items []history.Item) {
	for i := range messages {
		items = append(items, history.OfMessage(&messages[i]))
	}
	return items
}

func noteMessages(call *history.Call, page *protocol.MessagePage) {
	call.Items, call.More = itemsOf(page.Messages), page.HasMore
}

func (t *turn) readEvents(ctx context.Context, channelID, user string, after uint64, limit int) (protocol.EventPage, error) {
	r := get(member(user), "/v1/channels/%s/events?after=%d&limit=%d", channelID, after, limit)
	return ask(ctx, t, history.Call{Op: history.Events, Channel: channelID, Target: after}, r, func(call *history.Call, page *protocol.EventPage) {
		for i := range page.Events {
			call.Items, call.TS = append(call.Items, history.OfEvent(&page.Events[i])), page.Events[i].TS
		}
		call.More = page.HasMore
	})
}

// readMessages reads the page before a message, or before none the latest.
func (t *turn) readMessages(ctx context.Context, channelID, user string, before history.Item, limit int) (protocol.MessagePage, error) {
	r := get(member(user), "/v1/channels/%s/messages?limit=%d", channelID, limit)
	if before.Seq != 0 {
		r.path += "&latest=" + before.TS.String()
	}
	return ask(ctx, t, history.Call{Op: history.Messages, Channel: channelID, Target: before.Seq}, r, noteMessages)
}

func (t *turn) readThread(ctx context.Context, user string, root message) error {
	r := get(member(user), "/v1/channels/%s/threads/%v", root.Channel, root.TS)
	_, err := ask(ctx, t, history.Call{Op: history.Thread, Channel: root.Channel, Target: root.Seq}, r, noteMessages)
	return err
}

func (t *turn) readList(ctx context.Context, user string) error {
	_, err := ask(ctx, t, history.Call{Op: history.List}, get(member(user), "/v1/channels"), func(call *history.Call, page *protocol.ChannelPage) {
		call.Heads, call.More = map[string]uint64{}, page.HasMore || len(page.MissingRegions) > 0
		for _, listed := range page.Channels {
			if call.Heads[listed.ID] = listed.Seq; listed.LastMessage != nil {
				call.Items = append(call.Items, history.OfMessage(listed.LastMessage))
			}
		}
	})
	return err
}

func (t *turn) search(ctx context.Context, user, word string) error {
	r := post(member(user), "/v1/search", protocol.SearchRequest{Query: word, Sort: protocol.ByNewest, Limit: pageItems})
	_, err := ask(ctx, t, history.Call{Op: history.Search, Text: word}, r, func(call *history.Call, page *protocol.SearchPage) {
		for i := range page.Messages {
			call.Items = append(call.Items, history.OfMessage(&page.Messages[i].Message))
		}
	})
	return err
}

func (t *turn) download(ctx context.Context, user string, m message) error {
	call := history.Call{Op: history.Download, Channel: m.Channel, Target: m.Seq}
	_, err := ask(ctx, t, call, get(member(user), "/v1/files/%s", m.file), func(call *history.Call, content *[]byte) {
		m.Text = string(*content)
		call.Items = []history.Item{m.Item}
	})
	return err
}
