package mover

import (
	"context"
	"crypto/rand"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

func (r *rig) wantMoved(messages int64) {
	r.t.Helper()
	if counts := r.pass(); counts.MovedMessages != messages {
		r.t.Fatalf("the pass gave %+v, want %d messages moved", counts, messages)
	}
	r.wantTidy()
}

func TestFilesAreCutAtTheCutoffAndAtTheYear(t *testing.T) {
	withRig(t, func(r *rig) {
		var texts []string
		for i := range 5 { // from the start of 2000, to early 2002
			texts = append(texts, strconv.Itoa(i))
			r.say("a", texts[i])
			r.say("b", texts[i])
			r.step(200 * day)
		}
		r.say("a", "recent")
		r.wantMoved(10)
		r.wantTexts("a", append(texts, "recent")...)
		for i, dates := range []string{"year=2000/2000-01-01_2000-07-19_", "year=2001/2001-02-04_2001-08-23_", "year=2002/2002-03-11_2002-03-11_"} {
			if files := r.files(); len(files) != 3 || !strings.HasPrefix(files[i], "history/v1/workspace=w/"+dates) {
				r.t.Fatalf("the files are %q", files)
			}
		}
	})
}

func TestLongChannelGoesOnInTheNextFile(t *testing.T) {
	withRig(t, func(r *rig) {
		var texts []string
		for i := range 12 {
			texts = append(texts, strings.Repeat(rand.Text(), 1400))
			r.say("long", texts[i])
		}
		r.say("short", "after it")
		r.step(month)
		var last protocol.Progress
		counts := must(New(r.Region, "m", Config{FileBytes: 1}).Pass(r.t.Context(), r.workspace, func(p protocol.Progress) {
			if p.Stage == "moving events" {
				last = p
			}
		}))(r.t)
		if counts.WrittenFiles < 2 || counts.MovedChannels != 2 || last.Done != counts.MovedEvents || last.Total != last.Done {
			r.t.Errorf("the pass gave %+v, and its progress ended at %+v", counts, last)
		}
		r.wantTexts("long", texts...)
		r.wantTidy()
	})
}

func TestEachChannelMovesByItsOwnTerms(t *testing.T) {
	withRig(t, func(r *rig) {
		r.create(protocol.CreateChannelRequest{ID: "public", Kind: protocol.KindPublic})
		r.create(protocol.CreateChannelRequest{ID: "temporary", Kind: protocol.KindGroup, Temporary: true})
		r.create(protocol.CreateChannelRequest{ID: "fleeting", DisappearAfter: protocol.Duration(10*day + time.Hour)})
		for _, id := range []string{"public", "temporary", "fleeting", "plain", "early", "never"} {
			r.say(id, id)
		}
		r.setPolicy(func(p *policy.Policy) {
			p.Workspace.ColdAfter = after(10 * day)
			p.Kinds = map[protocol.Kind]protocol.Retention{protocol.KindPublic: {ColdAfter: after(20 * day)}}
			p.Channels = map[string]protocol.Retention{"early": {ColdAfter: after(day)}, "never": {ColdAfter: after(0)}, "temporary": {ColdAfter: after(day)}, "absent": {}}
		})
		for _, due := range []struct {
			in   time.Duration
			text string
		}{{day + time.Minute, "early"}, {9 * day, "plain"}, {10 * day, "public"}} {
			r.step(due.in)
			if r.wantMoved(1); !r.holdsText(due.text) {
				r.t.Fatalf("%s has not moved", due.text)
			}
		}
		// Its row in the index lies below where passes have come to start.
		r.setPolicy(func(p *policy.Policy) { p.Channels = nil })
		r.wantMoved(1)
	})
}

func TestRetentionDestroysColdRowsButForThoseOnHold(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, id := range []string{"plain", "held", "deleted"} {
			r.say(id, "old "+id)
		}
		r.step(60 * day)
		r.say("plain", "newer")
		r.step(month)
		r.wantMoved(4)
		must(r.Chat.DeleteChannel(r.t.Context(), r.caller(), "deleted"))(r.t)
		r.setPolicy(func(p *policy.Policy) {
			p.Workspace.DeleteAfter = after(70 * day)
			p.Holds = []protocol.Hold{{Matter: "m", Scope: protocol.Scope{Channels: []string{"held"}}}}
		})
		if counts := r.pass(); counts.ExpiredEvents == 0 || counts.RewrittenFiles != 1 || r.holdsText("old plain") || !r.holdsText("old held") {
			r.t.Fatalf("the pass gave %+v, and left %v", counts, r.rows())
		}
		r.wantTexts("plain", "newer")
		r.wantTidy()
		r.setPolicy(func(p *policy.Policy) { p.Holds = nil })
		r.step(70 * day)
		if r.pass(); len(r.objects("")) > 0 {
			r.t.Errorf("after everything has expired, the files hold %v", r.rows())
		}
		r.wantTidy()
		r.say("plain", "afresh")
		r.step(month)
		r.wantMoved(1)
		r.wantTexts("plain", "afresh")
	})
}

func TestRetentionNeedsNoObjectStorage(t *testing.T) {
	withRig(t, func(r *rig) {
		r.Objects = nil
		r.say("a", "old")
		r.setPolicy(func(p *policy.Policy) { p.Workspace.DeleteAfter = after(month) })
		r.step(2 * month)
		if counts := r.pass(); counts.SweptChannels != 1 || len(counts.NoStorageIn) != 1 {
			r.t.Errorf("the pass gave %+v", counts)
		}
		r.wantTidy()
	})
}

func TestWithStorageDownChatCarriesOnAndNothingIsDeleted(t *testing.T) {
	withRig(t, func(r *rig) {
		r.say("cold", "first")
		r.step(month)
		r.wantMoved(1)
		r.say("hot", "due")
		r.step(month)
		r.bucket.down.Store(true)
		if _, err := New(r.Region, "m", Config{}).Pass(r.t.Context(), r.workspace, nil); !protocol.HasCode(err, protocol.CodeColdUnavailable) {
			r.t.Errorf("the pass gave %v", err)
		}
		r.ForgetColdFile(r.t.Context(), r.files()[0])
		r.say("cold", "second")
		r.wantTexts("hot", "due")
		if _, err := r.Chat.Messages(r.t.Context(), r.caller(), "cold", chat.Window{}, chat.Page{}); !protocol.HasCode(err, protocol.CodeColdUnavailable) {
			r.t.Errorf("cold history gave %v", err)
		}
		r.bucket.down.Store(false)
		r.wantMoved(1)
		r.wantTexts("cold", "first", "second")
	})
}

func TestDamagedFileIsNamedAndKeptAndOthersCarryOn(t *testing.T) {
	withRig(t, func(r *rig) {
		doomed := r.say("a", "doomed")
		r.say("a", "kept")
		r.step(month)
		r.wantMoved(2)
		r.erase(doomed)
		r.say("b", "later")
		r.step(month)
		key, whole := r.files()[0], r.objects(".parquet")[r.files()[0]]
		for _, content := range [][]byte{nil, slices.Concat(whole[:50], []byte{^whole[50]}, whole[51:])} {
			r.bucket.content[key] = content
			r.ForgetColdFile(r.t.Context(), key)
			_, passErr := New(r.Region, "m", Config{}).Pass(r.t.Context(), r.workspace, nil)
			_, readErr := r.Chat.Messages(r.t.Context(), r.caller(), "a", chat.Window{}, chat.Page{})
			for _, err := range []error{passErr, readErr} {
				if !protocol.HasCode(err, protocol.CodeColdDamaged) || !strings.Contains(protocol.AsError(err).Detail, key) {
					r.t.Errorf("got %v, want cold_damaged for %s", err, key)
				}
			}
			if r.view("b").Marks.ColdThrough() == 0 {
				r.t.Error("another channel did not move")
			}
		}
		r.bucket.content[key] = whole
		r.wantMoved(0)
		r.wantTexts("a", "kept")
	})
}

func TestSmallFilesMergeAndTheirSegmentsJoin(t *testing.T) {
	withRig(t, func(r *rig) {
		r.setPolicy(func(p *policy.Policy) { p.Workspace.ColdAfter = after(time.Hour) })
		for i := range fewestMerged {
			r.say("a", strconv.Itoa(i))
			r.step(day)
			r.wantMoved(1)
		}
		if segments := must(r.Chat.History(r.view("a")).Segments(r.t.Context(), 1, 9))(r.t); len(r.files()) != 1 || len(segments) != 1 {
			r.t.Errorf("there are the files %q and the segments %v", r.files(), segments)
		}
		r.wantTexts("a", "0", "1", "2", "3")
	})
}

func TestMergingWritesEachByteFewTimes(t *testing.T) {
	const passes, added = 1460, 20_000 // a year of them
	var files []candidate
	var written int64
	for i := range passes {
		files = append(files, candidate{strconv.Itoa(i), added})
		for chosen := worthMerging(files, DefaultFileBytes); chosen != nil; chosen = worthMerging(files, DefaultFileBytes) {
			merged := candidate{key: chosen[0].key}
			for _, file := range chosen {
				merged.size += file.size
			}
			if files, written = files[len(chosen):], written+merged.size; merged.size < DefaultFileBytes/smallFraction {
				files = append(files, merged)
			}
		}
		if len(files) > 16 {
			t.Fatalf("after %d passes there are %d small files", i, len(files))
		}
	}
	if written > 8*passes*added {
		t.Errorf("each byte was written %d times more", written/passes/added)
	}
}

func TestOldFilesGetTheirClassOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		reclassed := func(class string, want int64) {
			r.t.Helper()
			counts := must(New(r.Region, "m", Config{Class: class, ClassAfter: 100 * day}).Pass(r.t.Context(), r.workspace, nil))(r.t)
			if counts.ReclassedFiles != want || (want > 0 && r.bucket.classes[r.files()[0]] != class) {
				r.t.Fatalf("the pass gave %+v and the classes %v, want %d changed", counts, r.bucket.classes, want)
			}
		}
		doomed := r.say("a", "old")
		r.step(month)
		reclassed("GLACIER_IR", 0)
		r.say("a", "newer")
		r.step(80 * day)
		reclassed("GLACIER_IR", 1)
		reclassed("GLACIER_IR", 0)
		r.erase(doomed)
		reclassed("GLACIER_IR", 1)
		r.step(25 * day)
		reclassed("STANDARD", 2)
	})
}

func TestScheduleGivesSlackAndOutlastsRestarts(t *testing.T) {
	withRig(t, func(r *rig) {
		serve := func() {
			ctx, cancel := context.WithTimeout(r.t.Context(), 2*schedulePoll)
			defer cancel()
			New(r.Region, "m", Config{Interval: 6 * day}).KeepSchedule(ctx)
		}
		for _, r.workspace = range []string{"one", "two"} {
			r.say("a", "old")
		}
		serve()
		// At 33 days a pass finds them within their slack. At 38 they are not, and no pass is due.
		for _, d := range []time.Duration{33 * day, 5 * day} {
			r.step(d)
			if serve(); len(r.files()) > 0 {
				r.t.Fatalf("%s later it has moved", d)
			}
		}
		r.step(day)
		serve()
		for _, r.workspace = range []string{"one", "two"} {
			if r.wantTidy(); !r.holdsText("old") {
				r.t.Errorf("workspace %s has not moved", r.workspace)
			}
		}
	})
}

// meteredStore counts reads, and the rows and records that they return.
type meteredStore struct {
	store.Store
	cost *atomic.Int64
	// from is where each scan began.
	from map[store.Partition]string
}

func (m meteredStore) count(entries []*store.Entry, err error) ([]*store.Entry, error) {
	m.cost.Add(1 + int64(len(entries)))
	return entries, err
}

func (m meteredStore) ScanRows(ctx context.Context, partition store.Partition, r store.RowRange) ([]*store.Entry, error) {
	m.from[partition] = r.From
	return m.count(m.Store.ScanRows(ctx, partition, r))
}

func (m meteredStore) List(ctx context.Context, after store.RecordName, limit int) ([]*store.Entry, error) {
	return m.count(m.Store.List(ctx, after, limit))
}

func (m meteredStore) Get(ctx context.Context, name store.RecordName) ([]byte, error) {
	m.cost.Add(1)
	return m.Store.Get(ctx, name)
}

func TestIdlePassCostsTheSameAtAnySize(t *testing.T) {
	withRig(t, func(r *rig) {
		costs := map[int64]bool{}
		for _, size := range []int{1, 5} {
			r.workspace = strconv.Itoa(size)
			for range size {
				for i := range 8 * size {
					r.say("c"+strconv.Itoa(i), "text")
				}
				r.step(366 * day)
			}
			r.say("c0", "hot")
			metered := *r.Region
			meter := meteredStore{r.Store, new(atomic.Int64), map[store.Partition]string{}}
			metered.Store = meter
			m := New(&metered, "m", Config{Class: "STANDARD_IA", ClassAfter: day})
			must(m.Pass(r.t.Context(), r.workspace, nil))(r.t)
			meter.cost.Store(0)
			r.bucket.down.Store(true)
			if counts := must(m.Pass(r.t.Context(), r.workspace, nil))(r.t); !reflect.DeepEqual(counts, protocol.TieringCounts{}) {
				r.t.Errorf("the pass gave %+v", counts)
			}
			r.bucket.down.Store(false)
			costs[meter.cost.Load()] = true
			if from := store.NumberIn([]byte(meter.from[store.AgeCold.Index(0, r.workspace, "private")])); int64(from) < r.Now().Add(-month).UnixMicro() {
				r.t.Errorf("the scan began at %d, among rows that have left the index", from)
			}
		}
		if len(costs) != 1 {
			r.t.Errorf("the passes cost %v", slices.Collect(maps.Keys(costs)))
		}
	})
}
