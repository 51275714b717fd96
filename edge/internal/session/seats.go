package session

import (
	"hash/maphash"
	"sync"

	"github.com/dunlin-im/dunlin/protocol"
)

var seatSeed = maphash.MakeSeed()

// seats counts each user's connections, so that one token cannot use up an edge's memory
// and descriptors. Users are known by a hash, which is a sixth of an identity's size; no
// client can foresee a collision, and it would only make two users share a limit.
type seats struct {
	mu    sync.Mutex
	taken map[uint64]int
}

// take counts a connection of who, or refuses it. The newest is refused, and not the oldest
// closed, since clients that reconnect would then close each other without end.
func (s *seats) take(who protocol.Identity) error {
	key, limit := maphash.Comparable(seatSeed, who), protocol.MaxUserConnections*who.Role.Allowance()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken[key] >= limit {
		return protocol.Errorf(protocol.CodeRateLimited, "this user already has the limit of %d connections to this server", limit)
	}
	if s.taken == nil {
		s.taken = make(map[uint64]int)
	}
	s.taken[key]++
	return nil
}

// free undoes one take.
func (s *seats) free(who protocol.Identity) {
	key := maphash.Comparable(seatSeed, who)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken[key]--; s.taken[key] == 0 {
		delete(s.taken, key)
	}
}
