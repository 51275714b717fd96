package shard

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bits-and-blooms/bloom/v3"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
)

const (
	// Each filter holds filterGrowth times the keys of the one before, so a quiet
	// channel pays little and a busy one has few filters.
	firstFilterKeys = 64
	filterGrowth    = 8
	// falsePositiveRate is the share of fresh keys that each filter sends to the store.
	falsePositiveRate = 0.0002
	// maxLookedUp bounds the requests whose keys one lookup covers.
	maxLookedUp    = 1024
	forgetInterval = 6 * time.Hour
)

// keyIndex says which of a channel's idempotency keys have been used, so that a
// fresh key costs no read and a used one a few bytes of memory.
//
// Invariant: every key of today and yesterday is in a filter, and is in recent until
// the store has it.
type keyIndex struct {
	filters []keyFilter // oldest first
	// recent is in order of seq. Only a key that a filter has is looked for, from the end.
	recent []recentKey
	// lookedUp holds the store's answers for waiting requests; a zero seq means unused.
	lookedUp map[store.KeyDigest]keyed
}

type keyed struct {
	seq uint64
	ts  int64
}

type recentKey struct {
	digest store.KeyDigest
	keyed
}

type keyFilter struct {
	*bloom.BloomFilter
	day            store.Day
	keys, capacity uint
}

// liveDays returns the days whose keys count on day, oldest first.
func liveDays(day store.Day) [2]store.Day { return [2]store.Day{max(day, 1) - 1, day} }

func (k *keyIndex) load(ctx context.Context, from store.Keys, id store.ChannelID, today store.Day) error {
	for _, day := range liveDays(today) {
		if err := from.ScanKeys(ctx, id, day, func(digest store.KeyDigest) { k.note(digest, day) }); err != nil {
			return fmt.Errorf("read idempotency keys: %w", err)
		}
	}
	return nil
}

// note puts a key in the newest filter.
func (k *keyIndex) note(digest store.KeyDigest, day store.Day) {
	n := len(k.filters)
	if n == 0 || k.filters[n-1].day != day {
		k.filters = slices.DeleteFunc(k.filters, func(f keyFilter) bool { return f.day < liveDays(day)[0] })
		k.addFilter(day, firstFilterKeys)
	} else if last := k.filters[n-1]; last.keys == last.capacity {
		k.addFilter(day, last.capacity*filterGrowth)
	}
	newest := &k.filters[len(k.filters)-1]
	newest.Add(digest[:])
	newest.keys++
}

func (k *keyIndex) addFilter(day store.Day, capacity uint) {
	k.filters = append(k.filters, keyFilter{BloomFilter: bloom.NewWithEstimates(capacity, falsePositiveRate), day: day, capacity: capacity})
}

// add records the key of a message just decided.
func (k *keyIndex) add(digest store.KeyDigest, day store.Day, message channel.Result) {
	k.note(digest, day)
	k.recent = append(k.recent, recentKey{digest, keyed{message.Seq, int64(message.TS)}})
	delete(k.lookedUp, digest)
}

func (k *keyIndex) dropRecent(throughSeq uint64) {
	if k.recent = slices.DeleteFunc(k.recent, func(key recentKey) bool { return key.seq <= throughSeq }); len(k.recent) == 0 {
		k.recent = nil
	}
}

// find returns the message that a key names, with a zero seq if there is none. If
// known is false, only the store can tell.
func (k *keyIndex) find(digest store.KeyDigest, day store.Day) (message keyed, known bool) {
	mayHold := func(f keyFilter) bool { return f.day >= liveDays(day)[0] && f.Test(digest[:]) }
	if digest == (store.KeyDigest{}) || !slices.ContainsFunc(k.filters, mayHold) {
		return keyed{}, true
	}
	for _, key := range slices.Backward(k.recent) {
		if key.digest == digest {
			return key.keyed, true
		}
	}
	message, known = k.lookedUp[digest]
	return message, known
}

// resolve returns what a request's keys name, and whether that was known.
func (k *keyIndex) resolve(r *Request, day store.Day) (found channel.Found, known bool) {
	original, known := k.find(r.key, day)
	if original.seq != 0 {
		return channel.Found{Original: &store.Keyed{Seq: original.seq, Ts: original.ts}}, true
	}
	earlier, alsoKnown := k.find(r.afterKey, day)
	return channel.Found{After: earlier.seq != 0}, known && alsoKnown
}

// digestKeys runs on the submitter's goroutine, to keep hashing out of the loop.
func (r *Request) digestKeys() {
	keys := r.Command.Keys()
	if keys.Own != "" {
		r.key = store.DigestKey(keys.User, keys.Own)
	}
	if keys.After != "" {
		r.afterKey = store.DigestKey(keys.User, keys.After)
	}
}

// lookUpKeys asks the store about every waiting key that memory cannot answer for.
// The channel gains no key meanwhile, so each answer holds until add replaces it.
func (s *shard) lookUpKeys(ch *resident, today store.Day) {
	ch.keys.lookedUp = nil
	answers := make(map[store.KeyDigest]keyed)
	for _, r := range ch.waiting[:min(len(ch.waiting), maxLookedUp)] {
		for _, digest := range [...]store.KeyDigest{r.key, r.afterKey} {
			if _, known := ch.keys.find(digest, today); !known {
				answers[digest] = keyed{}
			}
		}
	}
	id := ch.ID
	s.fetch(ch, func(ctx context.Context) (func(), error) {
		for digest := range answers {
			for _, day := range liveDays(today) {
				found, err := s.Store.FindKey(ctx, id, day, digest)
				if err != nil {
					return nil, fmt.Errorf("find an idempotency key: %w", err)
				}
				if found != nil {
					answers[digest] = keyed{found.Seq, found.Ts}
				}
			}
		}
		return func() { ch.keys.lookedUp = answers }, nil
	})
}

// ForgetOldKeys drops expired keys from the store until ctx ends. A shard's time is
// never behind the wall clock, so no shard still looks for them.
func (set *Set) ForgetOldKeys(ctx context.Context) {
	for ctx.Err() == nil {
		if set.Store.Writable() == nil {
			if err := set.Store.ForgetKeys(ctx, liveDays(store.DayOf(set.Now().UnixMicro()))[0]); err != nil {
				set.Logger.Error("cannot drop expired idempotency keys", "error", err)
			}
		}
		select {
		case <-time.After(forgetInterval):
		case <-ctx.Done():
		}
	}
}
