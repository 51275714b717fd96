package uplink

import (
	"time"

	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

const resyncFrame = `{"type":"` + string(protocol.TypeResync) + `"}` + "\n"

// incarnation is one run of a core.
type incarnation struct {
	name   string
	number uint64
}

// coreRecord is what the edge remembers of an incarnation between links. It lasts
// for as long as the core is linked or gossip lists it.
type coreRecord struct {
	region string
	known  uint64 // the last version of the table that the core acknowledged

	linked bool
	// resumed is whether the core has named, on its link, what it skipped before.
	// Only that ends a break, so a link that keeps failing early hides nothing.
	resumed   bool
	downSince time.Duration
	// broken is set by losing a link, until the region's sessions are told to resync.
	broken   bool
	departed bool // said goodbye
}

// unlink does not let a goodbye excuse a core that has yet to name what it skipped.
func (r *coreRecord) unlink(now time.Duration, goodbye bool) {
	if r.resumed {
		r.downSince = now
	}
	r.departed, r.broken = goodbye, !goodbye || !r.resumed
	r.linked, r.resumed = false, false
}

// verdict is what an edge does about a core.
type verdict struct {
	resync, cutOff, forget bool
}

// judge decides from the record alone, and whether gossip lists the core.
func (r *coreRecord) judge(listed bool, now time.Duration, cfg Config) verdict {
	down := now - r.downSince
	switch {
	case r.resumed:
		return verdict{}
	case r.departed:
		return verdict{resync: r.broken, forget: !listed}
	case down < cfg.Grace:
		return verdict{}
	case !listed && !r.linked:
		// It may have gone on committing after the resync for its link, and will
		// never name what it skipped.
		return verdict{resync: true, forget: true}
	default:
		return verdict{resync: r.broken, cutOff: down >= cfg.GiveUp}
	}
}

func (u *Uplink) recordOf(core incarnation, region string) *coreRecord {
	if u.cores[core] == nil {
		u.cores[core] = &coreRecord{region: region, downSince: u.now}
	}
	return u.cores[core]
}

func (u *Uplink) reviewCores(members []gossip.Node) {
	listed := make(map[*coreRecord]bool, len(u.cores))
	for _, node := range members {
		if node.Role == protocol.NodeCore {
			listed[u.recordOf(incarnation{node.Name, node.Incarnation}, node.Region)] = true
		}
	}
	cutOff := make(map[string]bool)
	for core, record := range u.cores {
		v := record.judge(listed[record], u.now, u.cfg)
		if v.resync {
			record.broken = false
			u.cfg.Link.Logger.Info("a core was lost, so its region's sessions will resync", "peer", core.name, "region", record.region)
			u.resyncWhere(func(s *session) bool { return s.workspace.in(record.region) })
		}
		if v.cutOff {
			cutOff[record.region] = true
		}
		if v.forget {
			delete(u.cores, core)
		}
	}
	for region := range cutOff {
		if !u.cutOff[region] {
			u.dismissRegion(region)
		}
	}
	u.cutOff = cutOff
}

func (u *Uplink) dismissRegion(region string) {
	u.cfg.Link.Logger.Error("a live core stays out of reach, so its region's sessions are closed", "region", region)
	reason := errCutOff(region)
	for _, s := range u.table.sessions {
		if s.workspace.in(region) {
			u.dismiss(s, reason)
		}
	}
}

func errCutOff(region string) error {
	return protocol.Errorf(protocol.CodeUnavailable, "this edge cannot reach a core of region %q", region)
}

func (u *Uplink) resyncWhere(missed func(*session) bool) {
	for _, s := range u.table.sessions {
		if missed(s) {
			u.resync(s)
		}
	}
}

// resync queues a session once: a resync that is still to be sent covers every
// cause that comes before it.
func (u *Uplink) resync(s *session) {
	if !s.resyncDue {
		s.resyncDue = true
		u.resyncs = append(u.resyncs, s)
	}
}

// sendResyncs sends one tick's share.
func (u *Uplink) sendResyncs() {
	share := max(int(float64(u.cfg.ResyncsPerSecond)*u.cfg.tick().Seconds()), 1)
	var due []relay.SessionID
	for len(u.resyncs) > 0 && len(due) < share {
		s := u.resyncs[0]
		u.resyncs[0], u.resyncs = nil, u.resyncs[1:]
		if s.resyncDue = false; !s.closed {
			due = append(due, s.ID)
		}
	}
	if len(due) > 0 {
		u.host.Deliver([]relay.Delivery{{Sessions: due, Frames: []byte(resyncFrame)}})
	}
}
