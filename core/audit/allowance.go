package audit

import (
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"
)

// The rationed refusals that one core records: so many at once, and then one in each interval.
const (
	userBurst, userInterval           = 20, time.Minute
	workspaceBurst, workspaceInterval = 200, 5 * time.Second
)

// allowance rations the records of refusals, for each user and for each workspace.
type allowance struct {
	mu      sync.Mutex
	rations *simplelru.LRU[[2]string, *ration] // a workspace's own has no user
}

type ration struct {
	*rate.Limiter
	over int
}

func newAllowance() *allowance {
	rations, _ := simplelru.NewLRU[[2]string, *ration](remembered, nil) // it fails only for a size below one
	return &allowance{rations: rations}
}

func (a *allowance) of(key [2]string, burst int, interval time.Duration) *ration {
	r, known := a.rations.Get(key)
	if !known {
		r = &ration{Limiter: rate.NewLimiter(rate.Every(interval), burst)}
		a.rations.Add(key, r)
	}
	return r
}

// spend reports whether a refusal may be recorded, and then how many of the workspace's were
// not since the last that was.
func (a *allowance) spend(workspace, user string, now time.Time) (unrecorded int, allowed bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	all := a.of([2]string{workspace}, workspaceBurst, workspaceInterval)
	if !a.of([2]string{workspace, user}, userBurst, userInterval).AllowN(now, 1) || !all.AllowN(now, 1) {
		all.over++
		return 0, false
	}
	unrecorded, all.over = all.over, 0
	return unrecorded, true
}
