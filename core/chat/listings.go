package chat

import (
	"crypto/rand"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// listedChannels bounds the channels in all listings, at about 60 bytes each. A listing
// counts for listingOverhead more.
const listedChannels, listingOverhead = 200_000, 8

// listing is the order of a user's channels, as an earlier page found it. It says only where
// to look: each page views its channels afresh.
type listing struct {
	owner listOwner
	order []listed
	// next is where in order the next page starts.
	next int
}

type listOwner struct{ workspace, user string }

// listings saves each page of a long list from reading all of it again. The zero value is
// ready to use. Overflow: the oldest are dropped, and their next page sorts the list anew.
type listings struct {
	mu       sync.Mutex // guards the fields below
	byName   *simplelru.LRU[string, listing]
	channels int
}

// keep returns the name by which take finds the listing.
func (ls *listings) keep(l listing) string {
	name := rand.Text()
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.byName == nil {
		ls.byName, _ = simplelru.NewLRU(math.MaxInt, func(_ string, l listing) { ls.channels -= l.weight() }) // it fails only for no size
	}
	ls.byName.Add(name, l)
	for ls.channels += l.weight(); ls.channels > listedChannels; {
		ls.byName.RemoveOldest()
	}
	return name
}

// take removes a listing and returns it, or an empty one if the owner has none of that name.
func (ls *listings) take(name string, owner listOwner) listing {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.byName != nil {
		if l, _ := ls.byName.Peek(name); l.owner == owner {
			ls.byName.Remove(name)
			return l
		}
	}
	return listing{}
}

// shown returns the shortest stretch from next that shows count channels, or else all the rest.
func (l listing) shown(count int, withHidden bool) []listed {
	end := l.next
	for ; end < len(l.order) && count > 0; end++ {
		if withHidden || !l.order[end].hidden {
			count--
		}
	}
	return l.order[l.next:end]
}

func (l listing) weight() int { return len(l.order) + listingOverhead }
