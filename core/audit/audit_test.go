package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// counted is a registry that counts its swaps, each of which takes a moment.
type counted struct {
	store.Registry
	swaps atomic.Int64
}

func (c *counted) Swap(ctx context.Context, name store.RecordName, old, value []byte) ([]byte, error) {
	c.swaps.Add(1)
	time.Sleep(time.Millisecond)
	return c.Registry.Swap(ctx, name, old, value)
}

func newRegistry(t testing.TB) *counted {
	opened, err := pebblestore.Open("store", pebblestore.Options{FS: vfs.NewMem(), Logger: slog.New(slog.DiscardHandler)})
	check(t, err)
	t.Cleanup(func() { check(t, opened.Close()) })
	return &counted{Registry: opened}
}

// loner is a core that takes itself for the owner of every log.
type loner struct {
	peers.Peers
	workspace.Regions
	handlers peers.Handlers
	registry store.Registry
}

func (l *loner) Handle(name string, serve peers.Handler) { l.handlers.Handle(name, serve) }
func (l *loner) RegistryIn(string) store.Registry        { return l.registry }
func (l *loner) AtOwner(ctx context.Context, _, _, name string, body []byte) ([]byte, error) {
	return l.handlers.Serve(ctx, name, body)
}

func newLog(t testing.TB, registry store.Registry, now func() time.Time) *Log {
	core, tasks, logger := &loner{registry: registry}, new(sync.WaitGroup), slog.New(slog.DiscardHandler)
	t.Cleanup(tasks.Wait)
	return New(Config{
		Peers: core, Workspaces: &workspace.Workspaces{Regions: core, Local: "r", Home: "r", Logger: logger}, Now: now, Logger: logger,
		Go: func(task func(context.Context)) { tasks.Go(func() { task(context.Background()) }) },
	})
}

// fill has some writers each append some entries, and returns the user given each seq.
func fill(t *testing.T, logs []*Log, writers, each int) *sync.Map {
	var writing sync.WaitGroup
	users := new(sync.Map)
	for w := range writers {
		writing.Go(func() {
			for i := range each {
				user := fmt.Sprint(w, "-", i)
				seq, err := logs[w%len(logs)].append(t.Context(), "w", protocol.AuditEntry{UserID: user, Action: fmt.Sprint("act", i%3), Outcome: protocol.AuditOK})
				if _, taken := users.LoadOrStore(seq, user); err != nil || taken {
					t.Errorf("an append gave %d, %v", seq, err)
				}
			}
		})
	}
	writing.Wait()
	return users
}

func export(t *testing.T, l *Log) (Snapshot, *bytes.Buffer, error) {
	log, err := l.Snapshot(t.Context(), "w")
	check(t, err)
	lines := new(bytes.Buffer)
	return log, lines, log.Export(t.Context(), 0, lines)
}

func list(t *testing.T, log Snapshot, filter Filter, oldestFirst bool) (all []protocol.AuditEntry) {
	for page := (&protocol.AuditPage{Paging: protocol.Paging{HasMore: true}}); page.HasMore; all = append(all, page.Entries...) {
		var err error
		page, err = log.Page(t.Context(), &filter, oldestFirst, page.NextCursor, 700)
		check(t, err)
	}
	return all
}

func TestRivalWritersMakeOneChain(t *testing.T) {
	const writers, each = 210, 10
	registry := newRegistry(t)
	behind := func() time.Time { return time.Now().Add(-time.Hour) }
	users := fill(t, []*Log{newLog(t, registry, time.Now), newLog(t, registry, behind), newLog(t, registry, time.Now)}, writers, each)
	if swaps := registry.swaps.Load(); swaps > writers*each/2 {
		t.Errorf("%d entries took %d swaps", writers*each, swaps)
	}
	log, lines, err := export(t, newLog(t, registry, time.Now))
	check(t, err)
	if checked, err := dunlin.VerifyAudit(lines, log.Head()); err != nil || checked.Head.Seq != writers*each || checked.Head.Seq <= groupEntries {
		t.Fatalf("verified %+v, %v", checked, err)
	}
	all := list(t, log, Filter{}, true)
	for i, e := range all {
		if user, _ := users.Load(e.Seq); user != e.UserID || (i > 0 && e.TS <= all[i-1].TS) {
			t.Fatalf("entry %d is %+v, and was acknowledged to %v", i+1, e, user)
		}
	}
	for _, span := range [][2]int{{0, 0}, {255, 256}, {700, 1300}, {2047, 2099}} {
		filter := Filter{Action: "ACT1", From: all[span[0]].TS, To: all[span[1]].TS}
		want := slices.DeleteFunc(slices.Clone(all[span[0]:span[1]+1]), func(e protocol.AuditEntry) bool { return e.Action != "act1" })
		newest := list(t, log, filter, false)
		slices.Reverse(newest)
		for _, got := range [][]protocol.AuditEntry{list(t, log, filter, true), newest} {
			if !slices.EqualFunc(got, want, func(a, b protocol.AuditEntry) bool { return a.Seq == b.Seq }) {
				t.Errorf("entries %v gave %d, want %d", span, len(got), len(want))
			}
		}
	}
}

func TestTamperingIsFound(t *testing.T) {
	registry := newRegistry(t)
	fill(t, []*Log{newLog(t, registry, time.Now)}, 1, hintEntries+2)
	log, text, err := export(t, newLog(t, registry, time.Now))
	check(t, err)
	lines := slices.Collect(strings.Lines(text.String()))

	other := newRegistry(t)
	fill(t, []*Log{newLog(t, other, time.Now)}, 1, hintEntries+3)
	_, forged, err := export(t, newLog(t, other, time.Now))
	check(t, err)
	edited := func(old, replacement string) []string {
		return slices.Concat(lines[:2], []string{strings.Replace(lines[2], old, replacement, 1)}, lines[3:])
	}
	for want, spoilt := range map[string][]string{
		"entry 3 was changed":       edited("0-2", "0-9"),
		"entry 3 was changed: it":   edited(`"seq"`, `"note":"x","seq"`),
		"entry 4 follows entry 2":   slices.Delete(slices.Clone(lines), 2, 3),
		"entry 3 follows entry 3":   slices.Insert(slices.Clone(lines), 2, lines[2]),
		"entry 3 does not carry":    slices.Concat(lines[:2], slices.Collect(strings.Lines(forged.String()))[2:]),
		"it starts at entry 2":      lines[1:],
		"its end was cut off":       lines[:len(lines)-1],
		"was rewritten":             {forged.String()},
		"entry 2 is not whole JSON": {lines[0], lines[1], lines[2][:40]},
		"no entries":                nil,
	} {
		if _, err := dunlin.VerifyAudit(strings.NewReader(strings.Join(spoilt, "")), log.Head()); !errors.Is(err, dunlin.ErrAuditBroken) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}

	check(t, registry.Put(t.Context(), log.chain.batchName(3), nil))
	if _, _, err := export(t, newLog(t, registry, time.Now)); err == nil || !strings.Contains(err.Error(), "entry 3 is missing") {
		t.Errorf("an export with a batch gone gave %v", err)
	}
}

func TestMembersRefusalsAreRationedAndCounted(t *testing.T) {
	now := time.Now()
	l := newLog(t, newRegistry(t), func() time.Time { return now })
	refuse := func(user string, role protocol.Role) {
		l.Describe(protocol.Identity{Workspace: "w", User: user, Role: role}, protocol.AuditEntry{}).Refuse(t.Context(), protocol.Errorf(protocol.CodeForbidden, "no"))
	}
	for range userBurst + 5 {
		refuse("one", protocol.RoleMember)
	}
	for i := range workspaceBurst {
		refuse(fmt.Sprint("user", i), protocol.RoleMember)
	}
	refuse("root", protocol.RoleAdmin)
	now = now.Add(userInterval)
	refuse("one", protocol.RoleMember)
	log, _, _ := export(t, l)
	unrecorded := 0
	for _, e := range list(t, log, Filter{Outcome: protocol.AuditRefused}, true) {
		unrecorded += e.Unrecorded
	}
	if log.Head().Seq != workspaceBurst+2 || unrecorded != userBurst+5 {
		t.Errorf("%d were recorded and %d counted", log.Head().Seq, unrecorded)
	}
}

func TestParametersKeepNoFreeText(t *testing.T) {
	body := `{"channel_id":"c","text":"hush","blocks":[{"id":"hush"}],"url":"https://u:hush@h.example/hush?hush","hush hush":1,
		"scope":{"users":["ann"],"note":"hush"},"confirm":true}`
	kept, channels := Parameters(url.Values{"signature": {"hush"}, "limit": {"5\xff"}}, []byte(body))
	check(t, kept.Canonicalize())
	want := `{"...":"(left out)","blocks":"(left out)","channel_id":"c","confirm":true,"limit":"5` + "\uFFFD" +
		`","scope":{"note":"(left out)","users":["ann"]},"signature":"(left out)","text":"(left out)","url":"https://h.example"}`
	if string(kept) != want || !slices.Equal(channels, []string{"c"}) {
		t.Errorf("kept %s and %q", kept, channels)
	}
	kept, _ = Parameters(nil, []byte(`{"user_ids":[`+strings.Repeat(`"somebody",`, 9999)+`"last"],"with_id":"x"}`))
	if text := string(kept); len(text) > parameterBytes || !strings.Contains(text, " more)") || !strings.Contains(text, `"with_id":"x"`) {
		t.Errorf("of a long list, %d bytes were kept", len(text))
	}
}

// BenchmarkAppend is a busy backend's reads, with each commit taking a millisecond.
func BenchmarkAppend(b *testing.B) {
	registry := newRegistry(b)
	l := newLog(b, registry, time.Now)
	b.SetParallelism(64)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			entry := protocol.AuditEntry{UserID: "backend", Action: "listMessages", Request: "GET /v1/channels/general/messages", ChannelIDs: []string{"general"}}
			if _, err := l.append(b.Context(), "w", entry); err != nil {
				b.Error(err)
			}
		}
	})
	b.ReportMetric(float64(b.N)/float64(registry.swaps.Load()), "entries/commit")
}
