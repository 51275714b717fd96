package presence

import (
	"context"
	"slices"
	"sync"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/people"
)

// verdict is whether a caller may see a user's presence, and if not, why.
type verdict int

const (
	barred   verdict = iota // by the workspace's settings
	stranger                // they share no channel
	hidden                  // by the user's choice or block, which the caller is not told
	visible
)

// inquiry judges many pairs of users, and reads each one's channels once. It is made
// after the sightings that it is about were read, and is not kept.
type inquiry struct {
	*Tracker
	mu       sync.Mutex // guards channels
	channels map[people.ID]func() ([]string, error)
}

func (t *Tracker) newInquiry() *inquiry {
	return &inquiry{Tracker: t, channels: make(map[people.ID]func() ([]string, error))}
}

// channelsOf leaves out those of a region that does not answer. The ids are sorted.
func (q *inquiry) channelsOf(ctx context.Context, id people.ID) ([]string, error) {
	q.mu.Lock()
	read := q.channels[id]
	if read == nil {
		read = sync.OnceValues(func() ([]string, error) {
			ctx, cancel := context.WithTimeout(ctx, callTimeout)
			defer cancel()
			ids, _, err := q.Chat.Backend.ChannelsOf(ctx, id.Workspace, id.User)
			return slices.Sorted(slices.Values(ids)), err
		})
		q.channels[id] = read
	}
	q.mu.Unlock()
	return read()
}

func (q *inquiry) judge(ctx context.Context, c channel.Caller, user string) (verdict, error) {
	if c.User == user || c.Role.ManagesChannels() {
		return visible, nil
	}
	if !c.Settings.MembersCanSeePresence {
		return barred, nil
	}
	id := people.ID{Workspace: c.Workspace, User: user}
	mine, err := q.channelsOf(ctx, people.IDOf(c.Identity))
	if err != nil {
		return stranger, err
	}
	theirs, err := q.channelsOf(ctx, id)
	if err != nil || !overlap(mine, theirs) {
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

func overlap(a, b []string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	return slices.ContainsFunc(a, func(id string) bool {
		_, found := slices.BinarySearch(b, id)
		return found
	})
}
