package slack

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/cespare/xxhash/v2"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// maxCandidates bounds the ids that are tried for one conversation.
const maxCandidates = 20

// candidate returns the nth id that a conversation's channel may have. Each import tries
// them in the same order, and so finds the one that an earlier import took.
func (c *conversation) candidate(n int) string {
	const roomForSuffix = 12
	id := string(c.ID)
	if protocol.CheckChannelID("id", id) != nil || (n > 0 && len(id) > protocol.MaxChannelIDBytes-roomForSuffix) {
		id = fmt.Sprintf("slack-%016x", xxhash.Sum64String(id))
	}
	if n > 0 {
		id += fmt.Sprintf("-slack%d", n)
	}
	return id
}

// target is a channel, which may be yet to be made, and the length of its ledger.
type target struct {
	view  *channel.View
	pages uint64
}

// findTarget returns the conversation's channel. It never gives one that was not imported from
// it: each side's members would read the other's messages. Nor does it give a live public one for
// a conversation that has become private, but returns that as well.
func (r *run) findTarget(ctx context.Context, c *conversation) (found, public *target, _ error) {
	for n := range maxCandidates {
		view, err := r.Region.Chat.SystemView(ctx, store.ChannelID{Workspace: r.workspace, ID: c.candidate(n)})
		if err != nil {
			return nil, nil, err
		}
		if view.Info == nil && public != nil && public.view.Info.DeletedTs != 0 {
			return public, nil, nil
		} else if view.Info == nil {
			return &target{view: view}, public, nil
		}
		state := new(store.ImportState)
		if err := r.Region.Chat.History(view).Record(ctx, view.ID.ImportState(), state); err != nil {
			return nil, nil, err
		}
		switch found = (&target{view, state.Pages}); {
		case state.Source != string(c.ID):
		case channel.KindOf(view.Info) == protocol.KindPublic && c.kind != protocol.KindPublic:
			public = found
		default:
			return found, public, nil
		}
	}
	return nil, nil, protocol.Errorf(protocol.CodeConflict, "the id of %.100q, and each of those that could stand for it, is another channel's", c.label())
}

// withdrawnFrom returns the own ts of each message that was imported into a channel, which may
// be nil, and that its members no longer see as it came.
func (r *run) withdrawnFrom(ctx context.Context, t *target) (map[int64]bool, error) {
	if t == nil {
		return nil, nil
	}
	h, imported := r.Region.Chat.History(t.view), newLedger()
	if err := imported.read(ctx, h, t.pages, &imported.earlier, func(*store.ImportPage) {}); err != nil {
		return nil, err
	}
	standing := map[int64]bool{}
	for left := (store.Range{From: t.view.Frontier(store.AgeHorizon).Last.Seq + 1, Through: t.view.Head.Seq}); left.From <= left.Through; {
		left.Limit, left.MaxBytes = protocol.MaxPageItems, batchBytes
		events, err := h.Stored(ctx, &left)
		if err != nil {
			return nil, err
		}
		for _, event := range events {
			switch {
			case event.IsPost() && !event.Erased && t.view.Marks.ExpiredIn(event.Seq) == nil:
				standing[event.Ts] = true
			case event.Type == store.EventType_MESSAGE_DELETED, event.Type == store.EventType_MESSAGE_EDITED && !event.Imported:
				delete(standing, event.TargetTs)
			}
		}
	}
	gone := map[int64]bool{}
	for _, own := range imported.earlier {
		if !standing[imported.stored(own)] {
			gone[own] = true
		}
	}
	return gone, nil
}

// prepare claims what a new channel needs, and describes it. It is made before its first
// message, with room between for the events that name its founders.
func (w *writer) prepare(ctx context.Context, founderEvents int) (*store.Info, error) {
	c, chat, id := w.conversation, w.Region.Chat, w.view.ID
	info := &store.Info{
		Name: printable(string(c.Name), protocol.MaxNameChars), Archived: c.Archived.value,
		Topic:     printable(w.convertText(string(cmp.Or(c.Topic.value.Value, c.Purpose.value.Value))), protocol.MaxTopicChars),
		CreatedTs: min(cmp.Or(c.Created.ts(), c.first, w.now()), w.now()),
	}
	if c.first != 0 {
		info.CreatedTs = max(1, min(info.CreatedTs, c.first-int64(founderEvents)))
	}
	if c.Creator != "" {
		info.CreatedBy = w.userID(string(c.Creator))
	}
	if purpose := c.Purpose.value.Value; purpose != "" {
		info.Metadata = origin{Purpose: fmt.Sprintf("%.2000s", w.convertText(string(purpose)))}.metadata()
	}
	kind, members := c.kind, w.userIDs(c.listed())
	if kind == protocol.KindDM {
		kind = protocol.KindGroup
		if len(members) == 2 {
			if reserved, err := chat.ReserveDM(ctx, id.Workspace, members, id.ID); err != nil {
				return nil, err
			} else if reserved {
				kind, info.Pair = protocol.KindDM, members
			}
		}
	}
	if kind == protocol.KindGroup && len(members)+len(c.comings) > protocol.MaxGroupMembers {
		kind = protocol.KindPrivate
	}
	if info.Kind, info.HidesEarlierHistory = string(kind), kind == protocol.KindGroup; c.kind.SharesReceipts() {
		info.Name = "" // Slack's is made of the members' handles
	}
	return info, chat.Backend.Place(ctx, id, "")
}

// userIDs returns the ids that some of Slack's users have here, sorted and distinct.
func (r *run) userIDs(users []string) []string {
	ids := make([]string, len(users))
	for i, user := range users {
		ids[i] = r.userID(user)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// userID returns the id that one of Slack's users has here.
func (r *run) userID(user string) string {
	if id, mapped := r.userMap[user]; mapped {
		return id
	}
	if protocol.CheckID("user", user) != nil {
		return fmt.Sprintf("slack-%016x", xxhash.Sum64String(user))
	}
	return user
}

// printable returns the start of some text, on one line.
func printable(text string, chars int) string {
	return fmt.Sprintf("%.*s", chars, strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text))
}
