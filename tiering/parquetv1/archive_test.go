package parquetv1

import (
	"bytes"
	"context"
	"encoding/base64"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
)

func newArchive(objects objectstore.Store, cacheBytes int) *Archive {
	return NewArchive(objects, cacheBytes, slog.New(slog.DiscardHandler))
}

// oneObject is storage that has the same content under every key, and counts its reads.
type oneObject struct {
	objectstore.Store
	content      []byte
	hangs        bool
	reads, bytes int
}

func (o *oneObject) Read(ctx context.Context, _ string, offset, length int64) (io.ReadCloser, error) {
	o.reads, o.bytes = o.reads+1, o.bytes+int(length)
	switch {
	case o.hangs:
		<-ctx.Done()
		return nil, ctx.Err()
	case o.content == nil:
		return nil, objectstore.ErrNotFound
	}
	return io.NopCloser(io.NewSectionReader(bytes.NewReader(o.content), offset, length)), nil
}

// sample is a file of several row groups, with text that does not compress. Channel "d" has holes,
// and "f" has row groups without a message.
type sample struct {
	*Written
	events map[string][]*store.Event
}

var sampleFile = sync.OnceValues(func() (s sample, err error) {
	random, w := rand.NewChaCha8([32]byte{1}), NewWriter(workspace)
	s.events = make(map[string][]*store.Event)
	for _, c := range []struct {
		id           string
		events, step int
	}{{"b", 3, 1}, {"c", 1500, 1}, {"d", 400, 3}, {"e", 1, 1}, {"f", 1200, 1}} {
		for i := range c.events {
			text := make([]byte, 400)
			_, _ = random.Read(text)
			event := &store.Event{Seq: uint64(1 + i*c.step), Ts: newYear + int64(10*i), Type: store.EventType_MESSAGE, Text: base64.StdEncoding.EncodeToString(text)}
			if i%5 == 4 || (c.id == "f" && i > 10 && i < c.events-10) {
				event.Type = store.EventType_REPLY
			}
			s.events[c.id] = append(s.events[c.id], event)
		}
		if err := w.Add(c.id, s.events[c.id]); err != nil {
			return s, err
		}
	}
	s.Written, err = w.Close("id")
	return s, err
})

func TestReadsGiveWhatAScanWould(t *testing.T) {
	s, random, ctx := must(sampleFile())(t), rand.New(rand.NewPCG(1, 2)), t.Context()
	objects := &oneObject{content: s.Content}
	for _, archive := range []store.Archive{newArchive(objects, 0), newArchive(objects, 1), Wholes{s.File.Key: must(Load(ctx, objects, workspace, s.File))(t)}} {
		for range 40 {
			id := string(rune('a' + random.IntN(7)))
			all := s.events[id]
			pick := func() uint64 { return random.Uint64N(uint64(3*len(all)/2 + 5)) }
			r := store.Range{From: pick() / 2, Through: pick(), Limit: 1 << random.IntN(12), MaxBytes: 1 << (8 + random.IntN(12)), Descending: random.IntN(2) == 0, MessagesOnly: random.IntN(2) == 0}
			wantEvents(t, "a range of "+id, must(archive.ColdEvents(ctx, channelID(id), s.File, r))(t), r.TakeFrom(nil, all))

			seqs := slices.Compact(slices.Sorted(slices.Values([]uint64{pick(), pick(), pick()})))
			want := slices.DeleteFunc(slices.Clone(all), func(e *store.Event) bool { return !slices.Contains(seqs, e.Seq) })
			wantEvents(t, "some seqs of "+id, must(archive.ColdEventsAt(ctx, channelID(id), s.File, seqs))(t), want)

			ts := newYear - 10 + 5*int64(pick())
			if got, want := must(archive.ColdEventBy(ctx, channelID(id), s.File, ts))(t), channel.LastAt(all, ts); got.GetSeq() != want.GetSeq() {
				t.Fatalf("in %s, ts %d gave seq %d, want %d", id, ts, got.GetSeq(), want.GetSeq())
			}
		}
	}
}

func pageOf50(through uint64) store.Range {
	return store.Range{From: 1, Through: through, Limit: 50, MaxBytes: protocol.MaxPageBytes, Descending: true, MessagesOnly: true}
}

func TestPageTakesTwoSmallReadsAtMost(t *testing.T) {
	s := must(sampleFile())(t)
	page := func(id string, through uint64) {
		objects := &oneObject{content: s.Content}
		archive := newArchive(objects, 0)
		must(archive.ColdEventsAt(t.Context(), channelID(id), s.File, nil))(t) // which reads the index
		objects.reads, objects.bytes = 0, 0
		if got := must(archive.ColdEvents(t.Context(), channelID(id), s.File, pageOf50(through)))(t); len(got) == 0 || objects.reads > 2 || objects.bytes >= 256_000 {
			t.Errorf("%d messages of %s through seq %d took %d reads of %d bytes", len(got), id, through, objects.reads, objects.bytes)
		}
	}
	for through := uint64(60); through <= 1500; through += 45 {
		page("c", through)
	}
	page("f", 1200)
}

func TestScanLeavesPagesCachedAndForgettingDoesNot(t *testing.T) {
	s := must(sampleFile())(t)
	objects := &oneObject{content: s.Content}
	archive := newArchive(objects, len(s.Content)/2)
	readsOfPage := func() int {
		before := objects.reads
		must(archive.ColdEvents(t.Context(), channelID("d"), s.File, pageOf50(100)))(t)
		return objects.reads - before
	}
	readsOfPage()
	for _, id := range []string{"c", "f"} {
		must(archive.ColdEvents(t.Context(), channelID(id), s.File, everything()))(t)
	}
	if reads := readsOfPage(); reads != 0 {
		t.Errorf("after a scan, the page took %d reads", reads)
	}
	if held := archive.indexes.bytes + archive.pages.bytes + archive.scans.bytes; held > len(s.Content)/2 {
		t.Errorf("the cache holds %d bytes of %d", held, len(s.Content)/2)
	}
	if archive.Forget(s.File.Key); archive.indexes.bytes+archive.pages.bytes+archive.scans.bytes != 0 || readsOfPage() == 0 {
		t.Error("a file that was forgotten is still cached")
	}
}

func TestDamageNamesTheObject(t *testing.T) {
	written, _ := writeOdd(t)
	flipped := func(at int64) []byte {
		content := slices.Clone(written.Content)
		content[at] ^= 1
		return content
	}
	for name, content := range map[string][]byte{
		"missing": nil, "empty": {}, "cut short": written.Content[:written.File.Size-1], "another file": must(sampleFile())(t).Content,
		"a bit of a page": flipped(100), "a bit of the index": flipped(written.File.FooterOffset + 60),
	} {
		_, err := newArchive(&oneObject{content: content}, 0).ColdEvents(t.Context(), channelID("c"), written.File, everything())
		if !protocol.HasCode(err, protocol.CodeColdDamaged) || !strings.Contains(protocol.AsError(err).Detail, written.File.Key) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestStorageThatHangsFailsReadsSoonAndThenAtOnce(t *testing.T) {
	written, _ := writeOdd(t)
	synctest.Test(t, func(t *testing.T) {
		objects := &oneObject{content: written.Content, hangs: true}
		archive := newArchive(objects, 0)
		for _, want := range []time.Duration{readTimeout, 0} {
			began := time.Now()
			_, err := archive.ColdEventBy(t.Context(), channelID("c"), written.File, newYear)
			if took := time.Since(began); took != want || !protocol.HasCode(err, protocol.CodeColdUnavailable) || !strings.Contains(protocol.AsError(err).Detail, written.File.Key) {
				t.Errorf("after %s the read gave %v, want cold_unavailable after %s", took, err, want)
			}
		}
		objects.hangs = false
		time.Sleep(restTime)
		must(archive.ColdEventBy(t.Context(), channelID("c"), written.File, newYear))(t)
	})
}
