package push

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/push/provider"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/internal/wake"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// maxAge is how long after a message a push for it is still worth trying.
	maxAge = time.Hour
	// longestPlanRetry is short, since a channel's new messages wait with the old.
	longestPlanRetry = 10 * time.Second

	maxJobsPerLane     = 16
	maxLanesPerService = 20_000
	maxLanes           = 80_000
	// maxAttemptsPerService bounds the requests in flight to one service.
	maxAttemptsPerService = 128
)

// job is a message that may be owed to a device. It holds no text.
type job struct {
	Shard     int    `json:"shard"`
	ChannelID string `json:"channel_id"`
	Seq       uint64 `json:"seq"`
	// TS is about when the message was sent.
	TS protocol.TS `json:"ts"`
	// After is for a destination with no user, where the job is to find the recipients
	// of the events from there through Seq.
	After uint64 `json:"after,omitzero"`
	// Due is when it may next be tried, by the real clock.
	Due      protocol.TS `json:"due,omitzero"`
	Failures int         `json:"failures,omitzero"`
}

// destination is one device of one user.
type destination struct {
	people.ID
	route
}

// planner is the destination of the jobs that find the recipients of a channel's events.
func planner(workspace, channelID string) destination {
	return destination{people.ID{Workspace: workspace}, route{Device: channelID}}
}

// addressed is a job with its destination.
type addressed struct {
	To  destination `json:"to"`
	Job job         `json:"job"`
}

// queue gives each device that has pushes waiting a lane, with a goroutine, so that a
// slow device delays only itself, and a slow service only its own devices.
//
// Overflow: add never blocks. A full lane drops its oldest job, and past the bounds on
// lanes a job for another device is dropped. A planner's lane never fills, since its
// jobs are merged into one.
type queue struct {
	attempt func(context.Context, destination, *job) provider.Result
	now     func() time.Time
	ctx     context.Context // ends at close
	stop    context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex // guards the maps, and all that is in them
	lanes    map[destination]*lane
	services map[string]*service
}

type service struct {
	lanes int
	slots chan struct{}
}

type lane struct {
	service *service
	jobs    []job
	// trying is the job that has left jobs for an attempt, if any.
	trying *job
	added  chan struct{} // capacity 1
}

func newQueue(attempt func(context.Context, destination, *job) provider.Result, now func() time.Time) *queue {
	q := &queue{attempt: attempt, now: now, lanes: make(map[destination]*lane), services: make(map[string]*service)}
	q.ctx, q.stop = context.WithCancel(context.Background())
	return q
}

// add reports whether there was room.
func (q *queue) add(to destination, j job) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lanes[to]
	if l == nil {
		carrier := q.services[to.Service]
		if carrier == nil {
			carrier = &service{slots: make(chan struct{}, maxAttemptsPerService)}
		}
		if len(q.lanes) >= maxLanes || carrier.lanes >= maxLanesPerService {
			return false
		}
		carrier.lanes++
		l = &lane{service: carrier, added: make(chan struct{}, 1)}
		q.services[to.Service], q.lanes[to] = carrier, l
		q.running.Go(func() { q.drive(q.ctx, to, l) })
	}
	l.put(to, j)
	return true
}

// extend adds a job to a planner's lane, and reports whether there was one. While there
// is, all the channel's events must go to it, or its range would cover some twice.
func (q *queue) extend(to destination, j job) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lanes[to]
	if l != nil {
		l.put(to, j)
	}
	return l != nil
}

func (l *lane) put(to destination, j job) {
	if to.User == "" && len(l.jobs) > 0 {
		l.jobs[0].cover(j)
	} else {
		l.jobs = append(l.jobs[max(0, len(l.jobs)+1-maxJobsPerLane):], j)
	}
	wake.Poke(l.added)
}

// cover widens a planning job to take in another.
func (j *job) cover(other job) {
	j.After, j.Seq, j.TS = min(j.After, other.After), max(j.Seq, other.Seq), max(j.TS, other.TS)
}

// next takes the lane's first job that is due. Failing that it says how long until one
// is, or for an empty lane, which it then removes, zero.
func (q *queue) next(to destination, l *lane) (due *job, wait time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	oldest := protocol.TSOf(q.now().Add(-maxAge))
	l.jobs = slices.DeleteFunc(l.jobs, func(j job) bool { return j.TS < oldest })
	if len(l.jobs) == 0 {
		delete(q.lanes, to)
		if l.service.lanes--; l.service.lanes == 0 {
			delete(q.services, to.Service)
		}
		return nil, 0
	}
	wait = maxAge
	for i, j := range l.jobs {
		if wait = min(wait, time.Until(j.Due.Time())); wait <= 0 {
			l.jobs, l.trying = slices.Delete(l.jobs, i, i+1), &j
			return new(j), 0 // a copy, which the attempt may change
		}
	}
	return nil, wait
}

func (q *queue) drive(ctx context.Context, to destination, l *lane) {
	for ctx.Err() == nil {
		select {
		case l.service.slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		j, wait := q.next(to, l)
		var result provider.Result
		if j != nil {
			result = q.attempt(ctx, to, j)
		}
		<-l.service.slots
		switch {
		case j == nil && wait == 0:
			return
		case j == nil:
			retry.Sleep(ctx, wait, l.added)
		default:
			retry.Sleep(ctx, q.settle(to, l, *j, result), nil)
		}
	}
}

// settle ends an attempt, and returns how long the whole lane must then wait. A job that
// is to be retried goes back to the head, unless newer ones have filled the lane.
func (q *queue) settle(to destination, l *lane, tried job, result provider.Result) time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	forgotten := l.trying == nil
	if l.trying = nil; forgotten || result.Outcome != provider.Retry {
		return 0
	}
	tried.Failures++
	longest := maxAge
	if to.User == "" {
		longest = longestPlanRetry
	}
	wait := retry.Backoff(min(result.Wait, longest), longest, tried.Failures)
	tried.Due = protocol.TSOf(time.Now().Add(wait))
	switch {
	case to.User == "" && len(l.jobs) > 0:
		tried.cover(l.jobs[0])
		l.jobs[0] = tried
	case len(l.jobs) < maxJobsPerLane:
		l.jobs = slices.Insert(l.jobs, 0, tried)
	}
	if result.Alone {
		return 0
	}
	return wait
}

// waiting returns up to limit of a shard's jobs, those being tried too.
func (q *queue) waiting(shard, limit int) (found []addressed) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for to, l := range q.lanes {
		if l.trying != nil && l.trying.Shard == shard {
			found = append(found, addressed{to, *l.trying})
		}
		for _, j := range l.jobs {
			if j.Shard == shard {
				found = append(found, addressed{to, j})
			}
		}
		if len(found) >= limit {
			return found[:limit]
		}
	}
	return found
}

// forget drops a shard's jobs, which are now another core's.
func (q *queue) forget(shard int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, l := range q.lanes {
		if l.trying != nil && l.trying.Shard == shard {
			l.trying = nil
		}
		l.jobs = slices.DeleteFunc(l.jobs, func(j job) bool { return j.Shard == shard })
	}
}

// close stops the attempts, and waits for them. Nothing may be added afterwards.
func (q *queue) close() {
	q.stop()
	q.running.Wait()
}
