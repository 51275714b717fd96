package presence

import (
	"context"
	"slices"
	"sync"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/store"
)

// verdict is whether a caller may see a user's presence, and if not, why.
type verdict int

const (
	barred   verdict = iota // by the workspace's settings
	stranger                // they share no channel
	hidden                  // by the user's choice or block, which the caller is not told
	visible
)

// inquiry judges many pairs of users, and reads each fact once. It is made after the
// sightings that it is about were read, and is not kept.
type inquiry struct {
	*Tracker
	channels memo[people.ID, []string]
	exists   memo[store.ChannelID, bool]
}

func (t *Tracker) newInquiry() *inquiry { return &inquiry{Tracker: t} }

// memo holds the outcome of one read for each key.
type memo[K comparable, V any] struct {
	mu    sync.Mutex
	reads map[K]func() (V, error)
}

func (m *memo[K, V]) get(ctx context.Context, key K, read func(context.Context, K) (V, error)) (V, error) {
	m.mu.Lock()
	once := m.reads[key]
	if once == nil {
		once = sync.OnceValues(func() (V, error) {
			ctx, cancel := context.WithTimeout(ctx, callTimeout)
			defer cancel()
			return read(ctx, key)
		})
		if m.reads == nil {
			m.reads = make(map[K]func() (V, error))
		}
		m.reads[key] = once
	}
	m.mu.Unlock()
	return once()
}

// readChannels leaves out those of a region that does not answer. The ids are sorted.
func (q *inquiry) readChannels(ctx context.Context, id people.ID) ([]string, error) {
	ids, _, err := q.Chat.Backend.ChannelsOf(ctx, id.Workspace, id.User)
	return slices.Sorted(slices.Values(ids)), err
}

// readExists is needed because a deleted channel stays among its members'.
func (q *inquiry) readExists(ctx context.Context, id store.ChannelID) (bool, error) {
	views, err := q.Chat.Backend.Views(ctx, id.Workspace, []string{id.ID}, channel.Query{Brief: true})
	return err == nil && views[0].Info != nil && views[0].Info.DeletedTs == 0, err
}

func (q *inquiry) shareAChannel(ctx context.Context, a, b people.ID) (bool, error) {
	few, err := q.channels.get(ctx, a, q.readChannels)
	if err != nil {
		return false, err
	}
	many, err := q.channels.get(ctx, b, q.readChannels)
	if err != nil {
		return false, err
	}
	if len(few) > len(many) {
		few, many = many, few
	}
	for _, id := range few {
		if _, shared := slices.BinarySearch(many, id); !shared {
			continue
		}
		if exists, err := q.exists.get(ctx, store.ChannelID{Workspace: a.Workspace, ID: id}, q.readExists); exists || err != nil {
			return exists, err
		}
	}
	return false, nil
}

func (q *inquiry) judge(ctx context.Context, c channel.Caller, user string) (verdict, error) {
	if c.User == user || c.Role.ManagesChannels() {
		return visible, nil
	}
	if !c.Settings.MembersCanSeePresence {
		return barred, nil
	}
	id := people.ID{Workspace: c.Workspace, User: user}
	if shared, err := q.shareAChannel(ctx, people.IDOf(c.Identity), id); !shared {
		return stranger, err
	}
	person, err := q.People.Get(ctx, id)
	if err != nil {
		return hidden, err
	}
	if hides, err := person.HidesPresenceFrom(c.User); err != nil || hides {
		return hidden, err
	}
	return visible, nil
}
