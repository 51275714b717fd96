package push

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/push/provider"
	"github.com/dunlin-im/dunlin/protocol"
)

// trial is a queue that records its attempts.
type trial struct {
	*queue
	start time.Time

	mu    sync.Mutex
	seqs  []uint64
	times []time.Duration
}

func try(t *testing.T, answer func(destination, job) provider.Result, test func(*testing.T, *trial)) {
	synctest.Test(t, func(t *testing.T) {
		q := &trial{start: time.Now()}
		q.queue = newQueue(func(_ context.Context, to destination, j *job) provider.Result {
			q.mu.Lock()
			q.seqs, q.times = append(q.seqs, j.Seq), append(q.times, time.Since(q.start))
			q.mu.Unlock()
			return answer(to, *j)
		}, time.Now)
		test(t, q)
		q.running.Wait()
		if len(q.lanes)+len(q.services) > 0 {
			t.Errorf("an idle queue has %d lanes and %d services", len(q.lanes), len(q.services))
		}
	})
}

func (q *trial) push(user, service string, seq uint64) {
	q.add(destination{people.ID{User: user}, route{Service: service}}, job{Seq: seq, TS: protocol.TSOf(time.Now())})
}

func TestRetriesBackOffUntilThePushIsTooOld(t *testing.T) {
	busy := func(destination, job) provider.Result {
		return provider.Result{Outcome: provider.Retry, Wait: time.Minute}
	}
	try(t, busy, func(t *testing.T, q *trial) {
		q.push("bob", "fcm", 1)
		q.running.Wait()
		for i := 1; i < len(q.times); i++ {
			if gap := q.times[i] - q.times[i-1]; gap < time.Minute<<(i-1)-time.Microsecond || q.times[i] > maxAge {
				t.Errorf("attempt %d came at %v, after a wait of %v", i+1, q.times[i], gap)
			}
		}
		if len(q.times) != 6 {
			t.Errorf("attempts came at %v, want 6", q.times)
		}
	})
}

func TestWaitHoldsLaterPushesUnlessItIsForOneAlone(t *testing.T) {
	for alone, want := range map[bool][]uint64{false: {1, 1, 2}, true: {1, 2, 1}} {
		results := []provider.Result{{Outcome: provider.Retry, Wait: 15 * time.Minute, Alone: alone}, {}, {}}
		try(t, func(destination, job) (first provider.Result) {
			first, results = results[0], results[1:]
			return first
		}, func(t *testing.T, q *trial) {
			q.push("bob", "apns", 1)
			synctest.Wait()
			q.push("bob", "apns", 2)
			if q.running.Wait(); !slices.Equal(q.seqs, want) || (q.times[1] == 0) != alone {
				t.Errorf("with Alone %v, %v were tried at %v; want %v", alone, q.seqs, q.times, want)
			}
		})
	}
}

func TestDeadServiceDelaysNoOther(t *testing.T) {
	try(t, func(to destination, _ job) provider.Result {
		if to.Service == "dead" {
			time.Sleep(time.Minute)
		}
		return provider.Result{}
	}, func(t *testing.T, q *trial) {
		for i := range 2 * maxAttemptsPerService {
			q.push(fmt.Sprint(i), "dead", 1)
		}
		synctest.Wait()
		q.push("bob", "alive", 2)
		synctest.Wait()
		q.mu.Lock()
		defer q.mu.Unlock()
		if got := slices.Index(q.seqs, 2); got != maxAttemptsPerService {
			t.Errorf("the live service's push was attempt %d, want it straight after those in flight to the dead one", got)
		}
	})
}

func TestFullLaneKeepsTheNewest(t *testing.T) {
	try(t, func(destination, job) provider.Result {
		time.Sleep(time.Second)
		return provider.Result{}
	}, func(t *testing.T, q *trial) {
		for seq := range uint64(100) {
			q.push("bob", "fcm", seq)
			synctest.Wait()
		}
		if q.running.Wait(); len(q.seqs) != 1+maxJobsPerLane || q.seqs[1] != 100-maxJobsPerLane || !slices.IsSorted(q.seqs) {
			t.Errorf("tried %v", q.seqs)
		}
	})
}

func TestShardTakesItsJobsWithIt(t *testing.T) {
	try(t, func(destination, job) provider.Result {
		time.Sleep(time.Second)
		return provider.Result{Outcome: provider.Retry, Wait: time.Minute}
	}, func(t *testing.T, q *trial) {
		q.push("bob", "fcm", 1)
		q.push("bob", "fcm", 2)
		synctest.Wait()
		if got := q.waiting(0, 10); len(got) != 2 || got[0].Job.Seq != 1 || len(q.waiting(1, 10)) > 0 {
			t.Errorf("waiting = %+v, want the job being tried and the one behind it", got)
		}
		q.forget(0)
		if q.running.Wait(); len(q.seqs) != 1 {
			t.Errorf("tried %v", q.seqs)
		}
	})
}
