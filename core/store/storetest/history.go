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
		wantEvents(t, must(f.Events(t.Context(), f.id, at.Bucket, r))(t), plainScan(log, at.Bucket, r))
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

func testBucketAt(t *testing.T, f *fixture) {
	log := f.projectLog(rand.New(rand.NewPCG(2, 2)))
	for ts := int64(-5); ts < int64(len(log))*10+50; ts += 35 {
		var want uint64
		if ts >= 10 {
			want = log[min(int(ts/10), len(log))-1].Bucket
		}
		if got := must(f.BucketAt(t.Context(), f.id, ts))(t).GetFirstSeq(); got != want {
			t.Fatalf("BucketAt(%d) = %d, want %d", ts, got, want)
		}
	}
}

// testDestruction reads by seq too, with some seqs that the bucket does not hold.
func testDestruction(t *testing.T, f *fixture) {
	random := rand.New(rand.NewPCG(3, 3))
	log := f.projectLog(random)
	last := log[len(log)-1]
	fresh := &store.Event{Seq: last.Seq + 1, Bucket: last.Bucket, Type: store.EventType_MESSAGE}
	f.project(&store.Change{Events: []*store.Event{fresh}, Destroyed: []*store.Destruction{{Bucket: last.Bucket, After: last.Seq, Through: fresh.Seq}}})
	for range 30 {
		at := log[random.IntN(len(log))]
		d := &store.Destruction{Bucket: at.Bucket, After: at.Seq - 1, Through: at.Seq + random.Uint64N(15)}
		f.project(&store.Change{Destroyed: []*store.Destruction{d}})
		log = slices.DeleteFunc(log, func(e *store.Event) bool { return e.Bucket == d.Bucket && e.Seq > d.After && e.Seq <= d.Through })
		for _, bucket := range []uint64{at.Bucket, last.Bucket} {
			all := store.Range{From: 1, Through: fresh.Seq, Limit: 999, MaxBytes: 1 << 30, Descending: random.IntN(2) == 0}
			wantEvents(t, must(f.Events(t.Context(), f.id, bucket, all))(t), plainScan(log, bucket, all))
			var seqs []uint64
			for seq := uint64(1); seq <= fresh.Seq; seq += 1 + random.Uint64N(6) {
				seqs = append(seqs, seq)
			}
			all.Descending = false
			want := slices.DeleteFunc(plainScan(log, bucket, all), func(e *store.Event) bool { return !slices.Contains(seqs, e.Seq) })
			wantEvents(t, must(f.EventsAt(t.Context(), f.id, bucket, seqs))(t), want)
		}
	}
}

func testErasure(t *testing.T, f *fixture) {
	random := rand.New(rand.NewPCG(4, 4))
	log := f.projectLog(random)
	last := log[len(log)-1]
	fresh := &store.Event{Seq: last.Seq + 1, Bucket: last.Bucket, Type: store.EventType_MESSAGE, Text: "fresh"}
	change := &store.Change{Events: []*store.Event{fresh}}
	log = append(log, fresh)
	for i, event := range log {
		if random.IntN(4) == 0 || event == fresh {
			log[i] = event.Emptied()
			change.Erased = append(change.Erased, log[i])
		}
	}
	f.project(change)
	for _, event := range log {
		if event.OpensBucket() {
			all := store.Range{From: 1, Through: fresh.Seq, Limit: 999, MaxBytes: 1 << 30}
			wantEvents(t, must(f.Events(t.Context(), f.id, event.Bucket, all))(t), plainScan(log, event.Bucket, all))
		}
	}
}

func testWaypointsGoWithAMove(t *testing.T, f *fixture) {
	waypoint := func(bucket, ts uint64) *store.Row {
		return f.id.Waypoints(bucket).Numbered(ts).Holding(store.Present())
	}
	f.project(&store.Change{Rows: []*store.Row{waypoint(1, 10), waypoint(1, 30), waypoint(9, 10)}})
	f.project(&store.Change{Rows: []*store.Row{waypoint(1, 20)}, Destroyed: []*store.Destruction{{Bucket: 1, Through: 5, WaypointsThrough: 20}}})
	for bucket, want := range map[uint64]uint64{1: 30, 9: 10} {
		if left := must(f.ScanRows(t.Context(), f.id.Waypoints(bucket), store.RowRange{Limit: 9}))(t); len(left) != 1 || store.NumberIn(left[0].Name) != want {
			t.Errorf("bucket %d has the waypoints %v, want only that of ts %d", bucket, left, want)
		}
	}
}

func wantEvents(t *testing.T, got, want []*store.Event) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d events, want %d", len(got), len(want))
	}
	for i := range got {
		wantRecord(t, "an event", got[i], want[i])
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
