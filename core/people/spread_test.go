package people

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

// island is a core that shares its store with others, and can reach none of them.
type island struct {
	*Service
	clock     time.Time
	dismissed []string
}

type (
	// noChannels is deeper than the registry beside it, so that one's methods win.
	noChannels  struct{ chat.Backend }
	recordsOnly struct {
		noChannels
		store.Registry
	}
	unlinked struct {
		peers.Peers
		handlers peers.Handlers
		disk     store.Registry
	}
)

func (u *unlinked) Handle(name string, serve peers.Handler) { u.handlers.Handle(name, serve) }
func (u *unlinked) LocalRegion() string                     { return "home" }
func (u *unlinked) RegistryIn(string) store.Registry        { return u.disk }
func (u *unlinked) Serving(string) bool                     { return true }
func (u *unlinked) Announce(string, []byte)                 {}

func (u *unlinked) Everywhere(ctx context.Context, name string, body []byte) []peers.Answer {
	_, err := u.handlers.Serve(ctx, name, body)
	return []peers.Answer{{Err: err}}
}

func (i *island) DevicesOf(ID) []string { return nil }

func (i *island) Dismiss(user ID, refusal func(protocol.Bearer) error) {
	if refusal(protocol.Bearer{}) != nil {
		i.dismissed = append(i.dismissed, user.User)
	}
}

func newDisk(t *testing.T) store.Registry {
	disk, err := pebblestore.Open("store", pebblestore.Options{FS: vfs.NewMem(), Logger: slog.New(slog.DiscardHandler)})
	check(t, err)
	t.Cleanup(func() { check(t, disk.Close()) })
	return disk
}

func newIsland(disk store.Registry) *island {
	i, others, logger := &island{clock: time.Now()}, &unlinked{disk: disk}, slog.New(slog.DiscardHandler)
	i.Service = New(Config{
		Chat:       &chat.Service{Backend: recordsOnly{Registry: disk}, Now: func() time.Time { return i.clock }},
		Workspaces: &workspace.Workspaces{Regions: others, Local: "home", Home: "home", Logger: logger},
		Peers:      others, Sessions: i, OnPrivacy: func(ID) {}, Logger: logger,
	})
	return i
}

func (i *island) person(t *testing.T, id ID) *Person {
	t.Helper()
	p, err := i.Get(t.Context(), id)
	check(t, err)
	return p
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCoreFindsTheChangesThatItMissed(t *testing.T) {
	disk, bob := newDisk(t), ID{"w", "bob"}
	changer, misser := newIsland(disk), newIsland(disk)
	admin := channel.Caller{Identity: protocol.Identity{Workspace: "w", User: "root", Role: protocol.RoleAdmin}}
	held := misser.person(t, bob)
	check(t, misser.Review(t.Context(), "w"))
	if !held.Current() {
		t.Error("a review that found nothing has emptied the cache")
	}

	_, err := changer.Disable(t.Context(), admin, "bob")
	check(t, err)
	_, err = changer.UpdatePrivacy(t.Context(), admin, "bob", &protocol.PrivacyUpdate{HideReadReceipts: new(true)})
	check(t, err)
	if p := misser.person(t, bob); p.Disabled() || p.HidesReads() {
		t.Fatal("the user was not cached, so this test shows nothing")
	}
	check(t, misser.Review(t.Context(), "w"))
	if held.Current() || !held.Disabled() || !slices.Equal(misser.dismissed, []string{"bob"}) || !misser.person(t, bob).HidesReads() {
		t.Errorf("after a review, bob is %+v and %q were dismissed", held, misser.dismissed)
	}
}

// counted is a registry that counts its reads and writes, and can fail swaps of one record.
type counted struct {
	store.Registry
	reads, writes int
	failing       store.RecordName
}

func (c *counted) Get(ctx context.Context, name store.RecordName) ([]byte, error) {
	c.reads++
	return c.Registry.Get(ctx, name)
}

func (c *counted) List(ctx context.Context, after store.RecordName, limit int) ([]*store.Entry, error) {
	c.reads++
	return c.Registry.List(ctx, after, limit)
}

func (c *counted) Put(ctx context.Context, name store.RecordName, value []byte) error {
	c.writes++
	return c.Registry.Put(ctx, name, value)
}

func (c *counted) Swap(ctx context.Context, name store.RecordName, old, value []byte) ([]byte, error) {
	if c.writes++; name == c.failing {
		return nil, context.DeadlineExceeded
	}
	return c.Registry.Swap(ctx, name, old, value)
}

func (i *island) block(t *testing.T, blocker, blocked string, blocks bool) error {
	c := channel.Caller{Identity: protocol.Identity{Workspace: "w", User: blocker}}
	_, err := i.SetBlock(t.Context(), c, protocol.Block{UserID: blocked, Blocked: blocks})
	return err
}

func TestOnlyAMissedChangeEmptiesTheCache(t *testing.T) {
	disk, bystander := &counted{Registry: newDisk(t)}, ID{"w", "eve"}
	core, other := newIsland(disk), newIsland(disk)
	survives := func(change func()) bool {
		held := core.person(t, bystander)
		change()
		check(t, core.Review(t.Context(), "w"))
		return held.Current()
	}
	if !survives(func() { check(t, core.block(t, "ann", "bob", true)) }) {
		t.Error("a change that the core heard of emptied its cache")
	}
	writes := disk.writes
	if !survives(func() { check(t, cmp.Or(other.block(t, "ann", "bob", true), other.block(t, "cy", "bob", false))) }) || disk.writes != writes {
		t.Errorf("changing nothing emptied the cache, or took %d writes", disk.writes-writes)
	}
	if survives(func() { check(t, cmp.Or(other.block(t, "ann", "cy", true), core.block(t, "bob", "cy", true))) }) {
		t.Error("a change that the core heard of hid one that it missed")
	}
	if !survives(func() { check(t, core.block(t, "ann", "cy", false)) }) {
		t.Error("one missed change emptied the cache twice")
	}

	disk.failing = stampName("w", privacyStamp)
	if other.block(t, "ann", "di", true) == nil {
		t.Fatal("a change that was not counted succeeded")
	}
	disk.failing = store.RecordName{}
	if survives(func() { check(t, other.block(t, "ann", "di", true)) }) {
		t.Error("the repeat of a change that failed halfway went unnoticed")
	}
}

func TestAnnouncementsMayComeInAnyOrder(t *testing.T) {
	var h heard
	for _, number := range []uint64{3, 0, 1, 2, 2, 5, 7} {
		h.add(number)
	}
	if got := []bool{h.skipTo(3), h.skipTo(6), h.skipTo(7), h.skipTo(8)}; !slices.Equal(got, []bool{false, true, false, true}) || len(h.early) != 0 {
		t.Errorf("missed = %v, and %v are left", got, h.early)
	}
}

func TestChatsQuestionsTakeFewReads(t *testing.T) {
	disk := &counted{Registry: newDisk(t)}
	core, users := newIsland(disk), make([]string, 10_000)
	for i := range users {
		users[i] = fmt.Sprint("user", i)
	}
	check(t, cmp.Or(core.block(t, "user7", "bob", true), core.block(t, "user8", "ann", true)))
	asked := ForChat{core.Service}
	if asked.KnownEnabled("w", "bob") {
		t.Error("a user who was never read is known")
	}
	core.person(t, ID{"w", "bob"})
	disk.reads = 0
	blockers, err := asked.Blockers(t.Context(), "w", users, "bob")
	if check(t, err); !blockers["user7"] || blockers["user8"] || !asked.KnownEnabled("w", "bob") || disk.reads != 1 {
		t.Errorf("the answers are wrong, or took %d reads", disk.reads)
	}
}

func TestKnownDevicesAreRecentAndBounded(t *testing.T) {
	core, bob := newIsland(newDisk(t)), ID{"w", "bob"}
	connect := func(device string, after time.Duration) {
		core.clock = core.clock.Add(after)
		core.NoteDevice(t.Context(), bob, core.person(t, bob), device)
	}
	known := func() []string {
		devices, err := core.KnownDevices(t.Context(), bob)
		check(t, err)
		return devices
	}
	const day = 24 * time.Hour
	connect("", 0)
	connect("phone", 0)
	connect("phone", 30*day)
	if got := known(); !slices.Equal(got, []string{"", "phone"}) {
		t.Errorf("after 30 days: %q", got)
	}
	core.clock = core.clock.Add(2 * day)
	if got := known(); !slices.Equal(got, []string{"phone"}) {
		t.Errorf("after 32 days: %q", got)
	}
	for i := range maxDevices {
		connect(fmt.Sprint("browser", i), time.Second)
	}
	if got := known(); len(got) != maxDevices || slices.Contains(got, "phone") {
		t.Errorf("past the bound: %q", got)
	}
}
