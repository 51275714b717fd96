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

// followedPerChannel bounds a user's list of threads to those with the latest roots in
// each channel.
const followedPerChannel = 1000

// thread is one thread as it concerns a view's user.
type thread struct {
	// root is nil if the user cannot see it, and overlay may be too.
	root    *store.Event
	overlay *store.Overlay
	follow  *store.Follow
}

// Replies returns a page of the replies, oldest first, in the thread that holds a message.
// Those that the caller may see are there even if the root is not.
func (s *Service) Replies(ctx context.Context, c channel.Caller, ref protocol.MessageRef, page Page) (*protocol.ReplyPage, error) {
	after, err := page.start()
	if err = cmp.Or(err, ref.Validate()); err != nil { // to history, a ts of zero is the top level
		return nil, err
	}
	view, err := s.View(ctx, c, ref.ChannelID)
	if err != nil {
		return nil, err
	}
	h, r := s.History(view), page.rangeIn(c, view)
	t, err := findThread(ctx, c, h, ref.TS)
	if err != nil {
		return nil, err
	}
	r.From = max(r.From, after.number+1)
	summary := t.overlay.GetThread()
	replies, err := h.Replies(ctx, t.follow.ThreadTs, t.root == nil || summary.GetCount() < summary.GetPosted(), &r)
	if err != nil {
		return nil, err
	}
	if t.root == nil && len(replies) == 0 && page.Cursor == "" {
		return nil, channel.NoMessage(ref.TS)
	}
	result := new(protocol.ReplyPage)
	if result.Messages, result.Paging, err = present(ctx, c, h, replies, r); err == nil {
		result.Thread, err = t.describe(ctx, c, h)
	}
	return result, err
}

func findThread(ctx context.Context, c channel.Caller, h history.Reader, ts protocol.TS) (t thread, err error) {
	if t.root, err = postAt(ctx, c, h, ts); t.root != nil && !t.root.IsMessage() {
		ts = protocol.TS(t.root.ThreadTs)
		t.root, err = postAt(ctx, c, h, ts)
	}
	if t.follow = (&store.Follow{ThreadTs: int64(ts)}); t.root == nil {
		return t, err
	}
	overlays, err := h.Overlays(ctx, []uint64{t.root.Seq})
	if t.overlay = overlays[t.root.Seq]; err == nil && !channel.Listed(t.overlay) {
		err = channel.NoMessage(ts)
	}
	if err == nil && h.View.Member.GetFollows() {
		stored := new(store.Follow)
		if err = h.Record(ctx, h.View.ID.Follows(c.User).Numbered(t.root.Seq), stored); stored.JoinedSeq == h.View.Member.JoinedSeq {
			t.follow = stored
		}
	}
	return t, err
}

func (t thread) describe(ctx context.Context, c channel.Caller, h history.Reader) (described protocol.ThreadView, err error) {
	if described.ThreadState = channel.PublicFollow(h.View.ID.ID, t.follow); t.root == nil {
		return described, nil
	}
	roots, _, err := h.Present(ctx, c.User, []*store.Event{t.root})
	if len(roots) > 0 {
		described.Root = &roots[0]
	}
	if err == nil && t.follow.Following {
		described.UnreadCount, err = h.UnreadReplies(ctx, t.follow, t.overlay.GetThread())
	}
	return described, err
}

// UpdateThread changes the caller's place in a thread.
func (s *Service) UpdateThread(ctx context.Context, c channel.Caller, ref protocol.MessageRef, update *protocol.ThreadUpdate) (*protocol.ThreadView, error) {
	if _, err := s.Do(ctx, ref.ChannelID, &channel.UpdateThread{Caller: c, TS: ref.TS, Request: *update}); err != nil {
		return nil, err
	}
	page, err := s.Replies(ctx, c, ref, Page{Limit: 1})
	if err != nil {
		return nil, err
	}
	return &page.Thread, nil
}

// followed is a thread in a user's list, before its root is read.
type followed struct {
	thread
	view    *channel.View
	rootSeq uint64
}

func (f followed) activity() cursor {
	return cursor{number: uint64(cmp.Or(f.overlay.GetThread().GetLastTs(), f.follow.ThreadTs)), text: f.view.ID.ID}
}

// Threads returns a page of the threads that the caller follows, latest reply first.
func (s *Service) Threads(ctx context.Context, c channel.Caller, page Page) (*protocol.ThreadPage, error) {
	after, err := page.start()
	if err != nil {
		return nil, err
	}
	views, missing, err := s.Memberships(ctx, c.Workspace, channel.Query{User: c.User})
	if err != nil {
		return nil, err
	}
	views = slices.DeleteFunc(views, func(v *channel.View) bool { return !v.Member.Follows })
	lists, err := Each(ctx, views, func(ctx context.Context, view *channel.View) ([]followed, error) { return s.followedIn(ctx, c, view) })
	if err != nil {
		return nil, err
	}
	all := latestFirst(slices.Concat(lists...), followed.activity, after)
	result := &protocol.ThreadPage{MissingRegions: missing}
	if limit := min(page.limit(protocol.DefaultPageItems), protocol.DefaultPageItems); len(all) > limit {
		all, result.Paging = all[:limit], all[limit-1].activity().more()
	}
	result.Threads, err = Each(ctx, all, func(ctx context.Context, f followed) (protocol.ThreadView, error) {
		h := s.History(f.view)
		roots, err := h.EventsAt(ctx, []uint64{f.rootSeq})
		if err != nil {
			return protocol.ThreadView{}, err
		}
		f.root = roots[0]
		return f.describe(ctx, c, h)
	})
	return result, err
}

func (s *Service) followedIn(ctx context.Context, c channel.Caller, view *channel.View) (list []followed, _ error) {
	h := s.History(view)
	entries, err := h.Scan(ctx, view.ID.Follows(c.User), store.RowRange{Limit: followedPerChannel, Descending: true})
	if err != nil {
		return nil, err
	}
	var roots []uint64
	for _, entry := range entries {
		follow, err := store.Decode[store.Follow](entry.Value)
		if err != nil {
			return nil, err
		}
		if seq := store.NumberIn(entry.Name); follow.Following && follow.JoinedSeq == view.Member.JoinedSeq && view.Shows(c, seq) {
			list, roots = append(list, followed{thread{follow: follow}, view, seq}), append(roots, seq)
		}
	}
	overlays, err := h.Overlays(ctx, roots)
	for i := range list {
		list[i].overlay = overlays[list[i].rootSeq]
	}
	return slices.DeleteFunc(list, func(f followed) bool { return !channel.Listed(f.overlay) }), err
}
