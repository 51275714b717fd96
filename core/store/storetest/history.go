package storetest

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// projectLog stores a log of mixed events in several buckets, in uneven steps. The
// ts of each is ten times its seq.
func (f *fixture) projectLog(random *rand.Rand) []*store.Event {
	var log []*store.Event
	bucket := uint64(1)
	for len(log) < 400 {
		change := &store.Change{}
		for range 1 + random.IntN(60) {
			event := &store.Event{Seq: uint64(len(log) + 1), Type: store.EventType_MEMBERS_ADDED}
			if random.IntN(80) == 0 {
				bucket = event.Seq
			}
			if random.IntN(4) > 0 {
				event.Type, event.Text = store.EventType_MESSAGE, strings.Repeat("x", random.IntN(900))
			}
			if random.IntN(5) == 0 {
				event.UserIds = []string{"bob"}
			}
			event.Ts, event.Bucket = int64(event.Seq*10), bucket
			log, change.Events = append(log, event), append(change.Events, event)
		}
		f.project(change)
	}
	return log
}

func testRanges(t *testing.T, f *fixture) {
	random := rand.New(rand.NewPCG(1, 1))
	log := f.projectLog(random)
	for range 200 {
		at := log[random.IntN(len(log))]
		wantRecord(t, "BucketOf", must(f.BucketOf(t.Context(), f.id, at.Seq))(t), &store.Bucket{FirstSeq: at.Bucket, FirstTs: int64(at.Bucket * 10)})
		r := store.Range{
			From: at.Seq - min(at.Seq-1, random.Uint64N(50)), Through: at.Seq + random.Uint64N(50),
			Limit: 1 + random.IntN(70), MaxBytes: 1 + random.IntN(40_000),
			Descending: random.IntN(2) == 0, MessagesOnly: random.IntN(2) == 0,
		}
		got, want := must(f.Events(t.Context(), f.id, at.Bucket, r))(t), plainScan(log, at.Bucket, r)
		if len(got) != len(want) {
			t.Fatalf("Events(bucket %d, %+v) gave %d events, want %d", at.Bucket, r, len(got), len(want))
		}
		for i := range got {
			wantRecord(t, "an event", got[i], want[i])
		}
	}
}

// plainScan is the meaning of a Range, written without its methods.
func plainScan(log []*store.Event, bucket uint64, r store.Range) (selected []*store.Event) {
	log = slices.Clone(log)
	if r.Descending {
		slices.Reverse(log)
	}
	size := 0
	for _, event := range log {
		wanted := event.Bucket == bucket && event.Seq >= r.From && event.Seq <= r.Through && (event.IsMessage() || !r.MessagesOnly)
		if wanted && len(selected) < r.Limit && size < r.MaxBytes {
			selected, size = append(selected, event), size+event.Weight()
		}
	}
	return selected
}

func testSeqAt(t *testing.T, f *fixture) {
	last := int64(len(f.projectLog(rand.New(rand.NewPCG(2, 2)))))
	for ts := int64(-5); ts < last*10+50; ts += 15 {
		if got, want := must(f.SeqAt(t.Context(), f.id, ts))(t), uint64(min(max(ts/10, 0), last)); got != want {
			t.Fatalf("SeqAt(%d) = %d, want %d", ts, got, want)
		}
	}
}

func testMentions(t *testing.T, f *fixture) {
	random := rand.New(rand.NewPCG(3, 3))
	log := f.projectLog(random)
	for range 50 {
		after, through := random.Uint64N(400), random.Uint64N(400)
		var want uint64
		for _, event := range log {
			if event.Seq > after && event.Seq <= through && event.IsMessage() && len(event.UserIds) > 0 {
				want++
			}
		}
		if got := must(f.CountMentions(t.Context(), f.id, "bob", after, through))(t); got != want {
			t.Fatalf("CountMentions(%d, %d) = %d, want %d", after, through, got, want)
		}
	}
	if got := must(f.CountMentions(t.Context(), f.id, "bo", 0, 400))(t); got != 0 {
		t.Errorf("a user never mentioned has %d mentions", got)
	}
}

func testKeys(t *testing.T, f *fixture) {
	today := store.DayOf(time.Now().UnixMicro())
	send := func(seq uint64, day store.Day, key string) {
		f.time = int64(day) * protocol.KeyLifetime.Microseconds()
		event := &store.Event{Seq: seq, Ts: int64(seq), Bucket: 1, Type: store.EventType_MESSAGE, UserId: "alice", IdempotencyKey: key}
		f.project(&store.Change{Events: []*store.Event{event}})
	}
	send(1, today-1, "old")
	send(2, today, "new")
	check(t, f.ForgetKeys(t.Context(), today-1))

	find := func(day store.Day, user, key string) *store.Keyed {
		return must(f.FindKey(t.Context(), f.id, day, store.DigestKey(user, key)))(t)
	}
	wantRecord(t, "yesterday's key", find(today-1, "alice", "old"), &store.Keyed{Seq: 1, Ts: 1})
	wantRecord(t, "today's key", find(today, "alice", "new"), &store.Keyed{Seq: 2, Ts: 2})
	if find(today, "alice", "old") != nil || find(today, "bob", "new") != nil {
		t.Error("a key was found under another day or user")
	}
	var scanned []store.KeyDigest
	check(t, f.ScanKeys(t.Context(), f.id, today, func(digest store.KeyDigest) { scanned = append(scanned, digest) }))
	if !slices.Equal(scanned, []store.KeyDigest{store.DigestKey("alice", "new")}) {
		t.Errorf("ScanKeys gave %x", scanned)
	}
	f.id.ID += "2"
	if find(today, "alice", "new") != nil {
		t.Error("a key was found in another channel")
	}
}
