package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"pgregory.net/rapid"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
)

const pastLifetime = protocol.UnsentFileLifetime + 2*slotLength

func TestAnyRangeOfAnyPartsReadsBack(t *testing.T) {
	f := newFixture(t)
	const text = "the quick brown fox jumps over the lazy dog"
	upload, err := f.begin(t.Context(), alice, "", int64(len(text)), int64(len(text)))
	check(t, err)
	for _, piece := range []string{text[:1], "", text[1:23], text[23:]} {
		check(t, f.receive(t.Context(), upload, upload.record, strings.NewReader(piece), false))
	}
	rapid.Check(t, func(r *rapid.T) {
		reader := f.open(t.Context(), upload.ref, upload.Parts)
		defer reader.Close()
		for range 5 {
			from := rapid.IntRange(0, len(text)).Draw(r, "from")
			to := rapid.IntRange(from, len(text)).Draw(r, "to")
			_, _ = reader.Seek(int64(from), io.SeekStart)
			if got, err := io.ReadAll(io.LimitReader(reader, int64(to-from))); err != nil || string(got) != text[from:to] {
				r.Fatalf("read %q, %v; want %q", got, err, text[from:to])
			}
		}
	})
}

func TestOneOfTwoWritersAtAnOffsetCounts(t *testing.T) {
	f := newFixture(t)
	first, err := f.begin(t.Context(), alice, "", 8, 8)
	check(t, err)
	for _, piece := range []string{"abcd", "efgh"} {
		rival := f.reload(first.id)
		check(t, f.receive(t.Context(), first, first.record, strings.NewReader(piece), false))
		wantCode(t, f.receive(t.Context(), rival, rival.record, strings.NewReader("XXXXXXXX"), false), protocol.CodeConflict)
	}
	if got := f.content(first.id); got != "abcdefgh" || !f.reload(first.id).Finished {
		t.Errorf("the file holds %q", got)
	}
	f.wantObjects(2)
}

// cutOnce fails as a request's body does: once, and then with a clean end.
type cutOnce struct{ cut bool }

func (c *cutOnce) Read([]byte) (int, error) {
	if c.cut {
		return 0, io.EOF
	}
	c.cut = true
	return 0, io.ErrUnexpectedEOF
}

type fullStore struct{ objectstore.Store }

func (fullStore) Put(context.Context, string, io.Reader) (int64, error) {
	return 0, objectstore.ErrFull
}

func TestUploadThatFailsLeavesNothing(t *testing.T) {
	f := newFixture(t)
	for _, size := range []int{0, 5, 2 * testPartBytes} {
		_, err := f.Upload(t.Context(), alice, "", 100, io.MultiReader(strings.NewReader(strings.Repeat("x", size)), new(cutOnce)))
		wantCode(t, err, protocol.CodeTimeout)
	}
	_, err := f.tryUpload(101)
	wantCode(t, err, protocol.CodeTooLarge)
	f.Objects = fullStore{f.Objects}
	_, err = f.tryUpload(1)
	wantCode(t, err, protocol.CodeStorageFull)
	f.wantObjects(0)
	if held, err := f.registry().Get(t.Context(), allowanceName("w", "alice")); held != nil || err != nil {
		t.Errorf("the allowance still holds %s, %v", held, err)
	}
}

func TestAllowanceCountsWhatNoMessageHas(t *testing.T) {
	f := newFixture(t)
	first, second := f.upload(100), f.upload(100)
	check(t, f.claim("failed", first))
	_, err := f.tryUpload(51)
	wantCode(t, err, protocol.CodeConflict)
	_, err = f.Upload(t.Context(), caller("bob"), "", 100, iotest.OneByteReader(strings.NewReader("bob's")))
	check(t, err)
	f.send("k", second)
	check(t, f.Discard(t.Context(), alice, f.upload(100)))

	check(t, f.editAllowance(t.Context(), "w", "alice", func(entries []reservation) ([]reservation, error) {
		for range protocol.MaxUnsentFiles - 1 {
			entries = append(entries, reservation{ID: newRef("w", "here").id, Made: f.Now()})
		}
		return entries, nil
	}))
	_, err = f.tryUpload(0)
	wantCode(t, err, protocol.CodeConflict)
	f.skew.Add(int64(2 * stepTimeout)) // reservations that came to nothing lapse
	f.upload(0)
}

func TestFileGoesToOneChannel(t *testing.T) {
	f := newFixture(t)
	id := f.upload(1)
	unfinished, err := f.begin(t.Context(), alice, "", 5, 5)
	check(t, err)
	wantCode(t, f.claim("a", id, unfinished.id), protocol.CodeConflict)
	wantCode(t, f.claim("b", id, newRef("w", "here").id), protocol.CodeNotFound)
	wantCode(t, f.claim("c", id, newRef("w", "there").id), protocol.CodeInvalidArgument)

	check(t, f.claim("lost", id))
	check(t, f.claim("lost", id))
	wantCode(t, f.claim("rival", id), protocol.CodeConflict)
	wantCode(t, f.Discard(t.Context(), alice, id), protocol.CodeConflict)
	f.skew.Add(int64(sendLifetime))
	f.send("general", id)

	f.skew.Add(int64(sendLifetime))
	check(t, f.claim("general", id))
	wantCode(t, f.claim("lost", id), protocol.CodeConflict)
	wantCode(t, f.Discard(t.Context(), alice, id), protocol.CodeConflict)

	check(t, f.destroy(t.Context(), store.ChannelID{Workspace: "w", ID: "another"}, id))
	check(t, f.destroy(t.Context(), store.ChannelID{Workspace: "another", ID: "general"}, id))
	f.wantObjects(1)
	for range 2 {
		check(t, f.destroy(t.Context(), store.ChannelID{Workspace: "w", ID: "general"}, id))
		f.wantObjects(0)
	}
}

func TestOneOfManyChannelsGetsAFile(t *testing.T) {
	f := newFixture(t)
	id, won := f.upload(1), make([]bool, 8)
	check(t, each(len(won), func(i int) error {
		won[i] = f.claim(fmt.Sprint(i), id) == nil
		return nil
	}))
	if strings.Count(fmt.Sprint(won), "true") != 1 {
		t.Errorf("the winners were %v", won)
	}
}

func TestCleaningKeepsOnlyWhatMessagesHave(t *testing.T) {
	f := newFixture(t)
	unclaimed, failed, sent := f.upload(1), f.upload(1), f.upload(1)
	check(t, f.claim("failed", failed))
	f.send("sent", sent)
	_, err := f.put(t.Context(), ref{"w", sent}, strings.NewReader("left by a core that died"))
	check(t, err)
	slow, err := f.begin(t.Context(), alice, "", 5, 5)
	check(t, err)

	f.cleanAfter(protocol.UnsentFileLifetime-time.Minute, 3)
	check(t, f.receive(t.Context(), slow, slow.record, strings.NewReader("x"), false))
	f.wantObjects(5)
	f.cleanAfter(time.Hour, 3)
	f.wantObjects(2)
	f.cleanAfter(pastLifetime, 3)
	f.wantObjects(1)
	for id, want := range map[string]bool{unclaimed: false, failed: false, slow.id: false, sent: true} {
		if f.reload(id).exists() != want {
			t.Errorf("that %s exists is not %v", id, want)
		}
	}
	if held, err := f.registry().Get(t.Context(), allowanceName("w", "alice")); held != nil || err != nil || f.content(sent) != "\x00" {
		t.Errorf("the allowance still holds %s, %v", held, err)
	}

	f.skew.Store(0) // the clock steps back, behind the cursors
	for range stripes {
		f.upload(1)
	}
	f.cleanAfter(pastLifetime, 1)
	f.wantObjects(1)
}

func TestSendThatRacesWithCleaningKeepsItsFile(t *testing.T) {
	f := newFixture(t)
	id := f.upload(1)
	check(t, f.claim("k", id))
	f.onHasFile = func() {
		if err := f.claim("k", id); err != nil {
			t.Error(err)
		}
		f.sent.Store(id, true)
	}
	f.cleanAfter(pastLifetime, 1)
	f.cleanAfter(time.Hour, 1)
	f.cleanAfter(pastLifetime, 1)
	if !f.reload(id).Sent {
		t.Error("the file was not kept")
	}
	f.wantObjects(1)
}

func TestDownloadOfALostObjectIsRefused(t *testing.T) {
	f := newFixture(t)
	id := f.upload(5)
	stored := f.reload(id)
	check(t, os.Truncate(filepath.Join(f.folder, stored.key(stored.Parts[0])), 0))
	response := httptest.NewRecorder()
	wantCode(t, f.Download(response, httptest.NewRequest(http.MethodGet, "/", nil), alice, id, Original), protocol.CodeUnavailable)
	if len(response.Header()) > 0 {
		t.Errorf("the refusal has the file's headers: %v", response.Header())
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	if _, err := decode[record]([]byte(`{"version":2,"value":[]}`)); !errors.Is(err, store.ErrNewerFormat) {
		t.Errorf("got %v", err)
	}
}
