package chat

import (
	"cmp"
	"context"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Window bounds a page of messages by ts. A nil end is open.
type Window struct {
	Oldest, Latest *protocol.TS
	// Inclusive lets in a message whose ts equals an end.
	Inclusive bool
}

// Messages returns a page of a channel's top-level messages, newest first.
func (s *Service) Messages(ctx context.Context, c channel.Caller, channelID string, window Window, page Page) (*protocol.MessagePage, error) {
	before, err := page.start()
	if err != nil {
		return nil, err
	}
	view, err := s.View(ctx, c, channelID)
	if err != nil {
		return nil, err
	}
	h, r := s.History(view), page.rangeIn(c, view)
	if before.number > 0 {
		r.Through = min(r.Through, before.number-1)
	}
	if err := narrow(ctx, h, window, &r); err != nil {
		return nil, err
	}
	posts, err := h.Messages(ctx, &r)
	if err != nil {
		return nil, err
	}
	result := new(protocol.MessagePage)
	result.Messages, result.Paging, err = present(ctx, c, h, posts, r)
	return result, err
}

// rangeIn selects all that the caller may see, and one message more than the page,
// which says whether there is another.
func (p Page) rangeIn(c channel.Caller, view *channel.View) store.Range {
	return store.Range{From: view.HiddenThrough(c) + 1, Through: view.Head.Seq, Limit: p.limit(protocol.DefaultPageItems) + 1, MaxBytes: protocol.MaxPageBytes}
}

// present makes a page of what was taken from a range, of which left remains.
func present(ctx context.Context, c channel.Caller, h history.Reader, posts []*store.Event, left store.Range) (_ []protocol.Message, paging protocol.Paging, _ error) {
	more := left.Limit == 0 || left.MaxBytes <= 0
	if more {
		posts = posts[:len(posts)-1]
	}
	messages, covered, err := h.Present(ctx, c.User, posts)
	if err == nil && (more || covered < len(posts)) {
		paging = cursor{number: posts[covered-1].Seq}.more()
	}
	return messages, paging, err
}

func narrow(ctx context.Context, h history.Reader, window Window, r *store.Range) error {
	var widen protocol.TS
	if window.Inclusive {
		widen = 1
	}
	if window.Oldest != nil {
		seq, _, err := h.SeqAt(ctx, int64(*window.Oldest-widen))
		if err != nil {
			return err
		}
		r.From = max(r.From, seq+1)
	}
	if window.Latest != nil {
		seq, _, err := h.SeqAt(ctx, int64(*window.Latest-1+widen))
		if err != nil {
			return err
		}
		r.Through = min(r.Through, seq)
	}
	return nil
}

// Message returns one message or reply, as it now stands.
func (s *Service) Message(ctx context.Context, c channel.Caller, ref protocol.MessageRef) (*protocol.Message, error) {
	view, err := s.View(ctx, c, ref.ChannelID)
	if err != nil {
		return nil, err
	}
	return s.messageIn(ctx, c, view, ref.TS)
}

func (s *Service) messageIn(ctx context.Context, c channel.Caller, view *channel.View, ts protocol.TS) (*protocol.Message, error) {
	h := s.History(view)
	post, err := postAt(ctx, c, h, ts)
	if post == nil {
		return nil, cmp.Or(err, channel.NoMessage(ts))
	}
	messages, _, err := h.Present(ctx, c.User, []*store.Event{post})
	if len(messages) == 0 {
		return nil, cmp.Or(err, channel.NoMessage(ts))
	}
	return &messages[0], err
}

// postAt returns the message or reply with this ts, even if it is deleted, or nil if
// there is none that the caller may see.
func postAt(ctx context.Context, c channel.Caller, h history.Reader, ts protocol.TS) (*store.Event, error) {
	seq, event, err := h.SeqAt(ctx, int64(ts))
	if !event.IsPost() || event.Ts != int64(ts) || !h.View.Shows(c, seq) {
		return nil, err
	}
	return event, nil
}

// MessagesAt returns the undeleted messages and replies among seqs that the caller may
// see, as they now stand, by seq. The view is the caller's own, and not a brief one.
func (s *Service) MessagesAt(ctx context.Context, c channel.Caller, view *channel.View, seqs []uint64) (all []protocol.Message, _ error) {
	if err := cmp.Or(view.CheckRead(c), witness(ctx, c, view)); err != nil {
		return nil, err
	}
	h := s.History(view)
	seqs = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(seqs))), func(seq uint64) bool { return !view.Shows(c, seq) })
	events, err := h.EventsAt(ctx, seqs)
	for posts := slices.DeleteFunc(events, func(e *store.Event) bool { return !e.IsPost() }); len(posts) > 0 && err == nil; {
		var messages []protocol.Message
		var covered int
		messages, covered, err = h.Present(ctx, c.User, posts)
		all, posts = append(all, messages...), posts[covered:]
	}
	return slices.DeleteFunc(all, func(m protocol.Message) bool { return m.Deleted }), err
}

// Pins returns a channel's pinned messages, the latest pinned first.
func (s *Service) Pins(ctx context.Context, c channel.Caller, channelID string) (*protocol.MessagePage, error) {
	view, err := s.View(ctx, c, channelID)
	if err != nil {
		return nil, err
	}
	var pins store.Seqs
	if err := s.History(view).Record(ctx, view.ID.Pins(), &pins); err != nil {
		return nil, err
	}
	messages, err := s.MessagesAt(ctx, c, view, pins.Seqs)
	slices.SortFunc(messages, func(a, b protocol.Message) int {
		return slices.Index(pins.Seqs, b.Seq) - slices.Index(pins.Seqs, a.Seq)
	})
	return &protocol.MessagePage{Messages: messages}, err
}

// CheckFile returns nil if the caller can see an undeleted message of a channel that
// carries a file.
func (s *Service) CheckFile(ctx context.Context, c channel.Caller, channelID, fileID string) error {
	view, err := s.View(ctx, c, channelID)
	if err != nil {
		return err
	}
	h := s.History(view)
	seq, err := carrierOf(ctx, h, fileID)
	if err == nil && view.Shows(c, seq) {
		var overlays map[uint64]*store.Overlay
		if overlays, err = h.Overlays(ctx, []uint64{seq}); err == nil && !overlays[seq].GetDeleted() {
			return nil
		}
	}
	return cmp.Or[error](err, protocol.Errorf(protocol.CodeNotFound, "there is no file %q that you may see", fileID))
}

// HasFile reports whether a file is in a message of a channel, seen or not, that has not
// been destroyed. Such a file may go only through [Copies].
func (s *Service) HasFile(ctx context.Context, id store.ChannelID, fileID string) (bool, error) {
	view, err := s.SystemView(ctx, id)
	if err != nil || view.Info == nil {
		return false, err
	}
	seq, err := carrierOf(ctx, s.History(view), fileID)
	return seq != 0 || slices.Contains(view.Marks.GetDoomed().GetFileIds(), fileID), err
}

func carrierOf(ctx context.Context, h history.Reader, fileID string) (seq uint64, _ error) {
	key := h.View.ID.Files().Row(fileID)
	values, err := h.Rows(ctx, key)
	return store.NumberIn(values[key]), err
}
