package uplink

import (
	"iter"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/dunlin-im/dunlin/protocol"
)

// choose returns a serving core that is not among tried, or nil. It is in the nearest
// of the workspace's regions that has one, or else the nearest of any. Within the
// region it is chosen by rendezvous hashing, so users spread evenly, each meets one
// rate limiter, and they spread again when a core comes back.
func (u *Uplink) choose(w *workspace, user string, tried []*coreLink) *coreLink {
	usable := func(l *coreLink) bool { return l.serving() && !slices.Contains(tried, l) }
	var best *coreLink
	for _, l := range u.links {
		if usable(l) && (best == nil || nearer(w, l, best)) {
			best = l
		}
	}
	key := xxhash.Sum64String(user)
	for _, l := range u.links {
		if usable(l) && l.Region == best.Region && l.weight(key) > best.weight(key) {
			best = l
		}
	}
	return best
}

func nearer(w *workspace, a, b *coreLink) bool {
	switch {
	case w.in(a.Region) != w.in(b.Region):
		return w.in(a.Region)
	case a.local != b.local:
		return a.local
	default:
		return a.RTT() < b.RTT()
	}
}

// weight multiplies by an odd constant, which carries every bit into the
// high bits that a comparison rests on.
func (l *coreLink) weight(key uint64) uint64 { return (key ^ l.nameHash) * 0x9e3779b97f4a7c15 }

// candidates yields each serving core once, the best for this caller first.
func (u *Uplink) candidates(caller protocol.Identity) iter.Seq[*coreLink] {
	return func(yield func(*coreLink) bool) {
		var tried []*coreLink
		for {
			u.mu.Lock()
			l := u.choose(u.workspaces[caller.Workspace], caller.User, tried)
			u.mu.Unlock()
			if l == nil || !yield(l) {
				return
			}
			tried = append(tried, l)
		}
	}
}
