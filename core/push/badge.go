package push

import (
	"context"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// badgeLife is how long after it began a reading may be shared.
	badgeLife    = time.Second
	sharedBadges = 1024
)

// badge is a user's badge, with the part of each channel that has one.
type badge struct {
	total     uint64
	byChannel map[string]uint64
}

// badgeOf is one channel's part of a user's badge.
func badgeOf(c *protocol.Channel) uint64 {
	switch {
	case c.Muted, c.Hidden:
		return 0
	case c.Kind.SharesReceipts():
		return c.UnreadCount
	}
	return c.MentionCount
}

func (s *Service) readBadge(ctx context.Context, user people.ID) (badge, error) {
	// A region that does not answer is left out of the badge, as it is of the channel list.
	views, _, err := s.Chat.Memberships(ctx, user.Workspace, channel.Query{User: user.User, Brief: true})
	if err != nil {
		return badge{}, err
	}
	channels, err := s.Chat.Summarize(ctx, views)
	b := badge{byChannel: make(map[string]uint64)}
	for i := range channels {
		if part := badgeOf(&channels[i]); part > 0 {
			b.total, b.byChannel[channels[i].ID] = b.total+part, part
		}
	}
	return b, err
}

// badges shares a reading of a user's channel list among the pushes that were due when
// it began, whose messages it therefore counts.
type badges struct {
	read   func(context.Context, people.ID) (badge, error)
	mu     sync.Mutex // makes finding or adding a reading one step
	latest *lru.Cache[people.ID, badgeReading]
}

type badgeReading struct {
	began  time.Time
	result func() (badge, error)
}

func newBadges(read func(context.Context, people.ID) (badge, error)) *badges {
	latest, _ := lru.New[people.ID, badgeReading](sharedBadges) // it fails only for a size below one
	return &badges{read: read, latest: latest}
}

// get returns a user's badge as it stood at some time after due.
func (b *badges) get(ctx context.Context, user people.ID, due protocol.TS) (badge, error) {
	b.mu.Lock()
	reading, found := b.latest.Get(user)
	if !found || reading.began.Before(due.Time()) || time.Since(reading.began) > badgeLife {
		reading = badgeReading{time.Now(), sync.OnceValues(func() (badge, error) { return b.read(ctx, user) })}
		b.latest.Add(user, reading)
	}
	b.mu.Unlock()
	return reading.result()
}
