package uplink

import (
	"cmp"
	"time"

	"github.com/dunlin-im/dunlin/internal/link"
	"github.com/dunlin-im/dunlin/internal/telemetry"
)

// Config tunes an uplink. Only Link is required.
type Config struct {
	Link link.Config
	// Telemetry may be nil.
	Telemetry *telemetry.Node

	// Grace is how long a core that was lost without a goodbye has to come back and
	// name what it skipped, before its region's sessions are told to resync: 1 s.
	Grace time.Duration
	// CoreWait is how long frames wait for a core before their session is closed: 5 s.
	CoreWait time.Duration
	// GiveUp is how long the link to a live core may stay down before its region's
	// sessions are closed, so that they move to another edge: 20 s.
	GiveUp time.Duration
	// RegionsRefresh is how often the regions of workspaces with sessions are asked
	// for again: 30 s.
	RegionsRefresh time.Duration
	// GossipInterval is the time between table events in the whole cluster, whose
	// edges share them equally: 250 ms.
	GossipInterval time.Duration
	// ResyncsPerSecond spreads the syncs that follow a failure: 4,000.
	ResyncsPerSecond int

	// SessionBytes bounds one session's unsettled frames: 8 MiB. TotalBytes bounds
	// everyone's: 128 MiB. A frame that does not fit closes its session.
	SessionBytes, TotalBytes int

	// DropAnnouncements leaves it to gossip to tell cores that the table has changed.
	// It is for showing that gossip is enough.
	DropAnnouncements bool
}

func (c Config) withDefaults() Config {
	c.Link = c.Link.WithDefaults()
	c.Grace = cmp.Or(c.Grace, time.Second)
	c.CoreWait = cmp.Or(c.CoreWait, 5*time.Second)
	c.GiveUp = cmp.Or(c.GiveUp, 20*time.Second)
	c.RegionsRefresh = cmp.Or(c.RegionsRefresh, 30*time.Second)
	c.GossipInterval = cmp.Or(c.GossipInterval, 250*time.Millisecond)
	c.ResyncsPerSecond = cmp.Or(c.ResyncsPerSecond, 4000)
	c.SessionBytes = cmp.Or(c.SessionBytes, 8<<20)
	c.TotalBytes = cmp.Or(c.TotalBytes, 128<<20)
	return c
}

// tick is the step of the uplink's clock.
func (c Config) tick() time.Duration { return c.Grace / 10 }
