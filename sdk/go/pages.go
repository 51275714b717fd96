package dunlin

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"strconv"

	"github.com/dunlin-im/dunlin/protocol"
)

// Page picks one page of a list. The zero value is the first, at the server's usual size.
type Page struct {
	// Cursor is the previous page's NextCursor.
	Cursor string
	// Limit is the most items in the page, up to [protocol.MaxPageItems].
	Limit int
}

func (p Page) values() url.Values {
	query := url.Values{}
	if p.Cursor != "" {
		query.Set("cursor", p.Cursor)
	}
	if p.Limit != 0 {
		query.Set("limit", strconv.Itoa(p.Limit))
	}
	return query
}

// MessageQuery picks messages from a channel's history.
type MessageQuery struct {
	Page
	// Oldest and Latest bound the messages' ts. Zero is no bound.
	Oldest, Latest protocol.TS
	// Inclusive admits the messages at Oldest and Latest themselves.
	Inclusive bool
}

// EventQuery picks events from a channel's log.
type EventQuery struct {
	Page
	// After is the seq to start after. A Cursor takes its place.
	After uint64
}

// ChannelPage returns a page of the caller's channels, latest activity first.
func (c *Client) ChannelPage(ctx context.Context, page Page) (protocol.ChannelPage, error) {
	return call[protocol.ChannelPage](ctx, c, request{method: http.MethodGet, path: channelsPath, query: page.values()})
}

// MissingRegionsError ends a list that left out the channels of these regions, because
// they did not answer. What was yielded before it is good.
type MissingRegionsError struct{ Regions []string }

func (e *MissingRegionsError) Error() string {
	return fmt.Sprintf("the list lacks the channels of regions that did not answer: %.200q", e.Regions)
}

// Channels yields all the caller's channels, latest activity first. Like each of
// the client's iterators it fetches pages as it needs them, and ends after an error.
// If a region did not answer, a [*MissingRegionsError] follows the last channel.
func (c *Client) Channels(ctx context.Context) iter.Seq2[protocol.Channel, error] {
	return c.listChannels(ctx, channelsPath, nil)
}

// ChannelsWithHidden is [Client.Channels] with those that the caller has hidden.
func (c *Client) ChannelsWithHidden(ctx context.Context) iter.Seq2[protocol.Channel, error] {
	return c.listChannels(ctx, channelsPath, url.Values{"include_hidden": {"true"}})
}

// PublicChannels yields the workspace's public channels whose name or id holds query, by id.
func (c *Client) PublicChannels(ctx context.Context, query string) iter.Seq2[protocol.Channel, error] {
	return c.listChannels(ctx, "/v1/public-channels", url.Values{"query": {query}})
}

func (c *Client) listChannels(ctx context.Context, path string, filter url.Values) iter.Seq2[protocol.Channel, error] {
	return acrossRegions(func(page Page) ([]protocol.Channel, protocol.Paging, []string, error) {
		query := page.values()
		maps.Copy(query, filter)
		got, err := call[protocol.ChannelPage](ctx, c, request{method: http.MethodGet, path: path, query: query})
		return got.Channels, got.Paging, got.MissingRegions, err
	})
}

// acrossRegions is paged for a list whose pages name the regions that they lack.
func acrossRegions[T any](fetch func(Page) ([]T, protocol.Paging, []string, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var missing []string
		for item, err := range paged(Page{}, func(page Page) ([]T, protocol.Paging, error) {
			items, paging, lacks, err := fetch(page)
			missing = union(missing, lacks)
			return items, paging, err
		}) {
			if !yield(item, err) || err != nil {
				return
			}
		}
		if len(missing) > 0 {
			var none T
			yield(none, &MissingRegionsError{missing})
		}
	}
}

// MemberPage returns a page of a channel's members, by user id.
func (c *Client) MemberPage(ctx context.Context, channelID string, page Page) (protocol.MemberPage, error) {
	return callChannel[protocol.MemberPage](ctx, c, channelID, request{method: http.MethodGet, path: "/members", query: page.values()})
}

// Members yields all of a channel's members, by user id.
func (c *Client) Members(ctx context.Context, channelID string) iter.Seq2[protocol.Member, error] {
	return paged(Page{Limit: protocol.MaxPageItems}, func(page Page) ([]protocol.Member, protocol.Paging, error) {
		got, err := c.MemberPage(ctx, channelID, page)
		return got.Members, got.Paging, err
	})
}

// MessagePage returns a page of a channel's messages, newest first.
func (c *Client) MessagePage(ctx context.Context, channelID string, q MessageQuery) (protocol.MessagePage, error) {
	query := q.values()
	if q.Oldest != 0 {
		query.Set("oldest", q.Oldest.String())
	}
	if q.Latest != 0 {
		query.Set("latest", q.Latest.String())
	}
	if q.Inclusive {
		query.Set("inclusive", "true")
	}
	return callChannel[protocol.MessagePage](ctx, c, channelID, request{method: http.MethodGet, path: "/messages", query: query})
}

// Messages yields every message that q picks, newest first. Its Limit is the size
// of a page, not of the whole.
func (c *Client) Messages(ctx context.Context, channelID string, q MessageQuery) iter.Seq2[protocol.Message, error] {
	return paged(q.Page, func(page Page) ([]protocol.Message, protocol.Paging, error) {
		next := q
		next.Page = page
		got, err := c.MessagePage(ctx, channelID, next)
		return got.Messages, got.Paging, err
	})
}

// EventPage returns a page of a channel's log, oldest first.
func (c *Client) EventPage(ctx context.Context, channelID string, q EventQuery) (protocol.EventPage, error) {
	query := q.values()
	if q.After != 0 && q.Cursor == "" {
		query.Set("after", strconv.FormatUint(q.After, 10))
	}
	return callChannel[protocol.EventPage](ctx, c, channelID, request{method: http.MethodGet, path: "/events", query: query})
}

// Events yields every event that q picks, oldest first. Its Limit is the size of a
// page, not of the whole.
func (c *Client) Events(ctx context.Context, channelID string, q EventQuery) iter.Seq2[protocol.Event, error] {
	return paged(q.Page, func(page Page) ([]protocol.Event, protocol.Paging, error) {
		got, err := c.EventPage(ctx, channelID, EventQuery{Page: page, After: q.After})
		return got.Events, got.Paging, err
	})
}

func paged[T any](first Page, fetch func(Page) ([]T, protocol.Paging, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for page := first; ; {
			items, paging, err := fetch(page)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if !paging.HasMore {
				return
			}
			page.Cursor = paging.NextCursor
		}
	}
}
