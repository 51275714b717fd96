package parquetv1

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"net/url"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
	"github.com/parquet-go/parquet-go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	workspace = "w"
	// newYear is the start of 2023.
	newYear = 1_672_531_200_000_000
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must returns a function that gives a call's result, and fails the test on its error.
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func channelID(id string) store.ChannelID { return store.ChannelID{Workspace: workspace, ID: id} }

func everything() store.Range {
	return store.Range{From: 1, Through: math.MaxUint64, Limit: math.MaxInt, MaxBytes: math.MaxInt}
}

func wantEvents(t testing.TB, what string, got, want []*store.Event) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s gave %d events, want %d", what, len(got), len(want))
	}
	for i := range got {
		if !bytes.Equal(store.Encode(got[i]), store.Encode(want[i])) {
			t.Fatalf("%s gave %v, want %v", what, got[i], want[i])
		}
	}
}

// populate gives every field of a record a value of its own, whatever fields there are.
func populate(record protoreflect.Message, next *int64) {
	value := func(field protoreflect.FieldDescriptor, blank protoreflect.Value) protoreflect.Value {
		switch *next++; field.Kind() {
		case protoreflect.MessageKind:
			populate(blank.Message(), next)
			return blank
		case protoreflect.StringKind:
			return protoreflect.ValueOf(fmt.Sprintf("téxt\x00 %d", *next))
		case protoreflect.BytesKind:
			return protoreflect.ValueOf(fmt.Appendf(nil, `{ "n": %d }`, *next))
		case protoreflect.BoolKind:
			return protoreflect.ValueOf(true)
		case protoreflect.EnumKind:
			return protoreflect.ValueOfEnum(store.EventType_REPLY.Number())
		case protoreflect.Uint32Kind:
			return protoreflect.ValueOf(uint32(*next))
		case protoreflect.Uint64Kind:
			return protoreflect.ValueOf(uint64(*next))
		default:
			return protoreflect.ValueOf(newYear + *next)
		}
	}
	for i, fields := 0, record.Descriptor().Fields(); i < fields.Len(); i++ {
		field := fields.Get(i)
		if !field.IsList() {
			record.Set(field, value(field, record.NewField(field)))
			continue
		}
		for items := record.Mutable(field).List(); items.Len() < 3; {
			items.Append(value(field, items.NewElement()))
		}
	}
}

// oddEvents has one event with every field, then one for each field alone, and some that are
// present but empty.
func oddEvents() []*store.Event {
	full := new(store.Event)
	populate(full.ProtoReflect(), new(int64))
	events := []*store.Event{full, {Info: &store.Info{}, Thread: &store.Thread{}, UserIds: []string{""}, Blocks: [][]byte{{}}, Files: []*store.File{{}}, Count: math.MaxUint64}}
	for field, value := range full.ProtoReflect().Range {
		alone := new(store.Event)
		alone.ProtoReflect().Set(field, value)
		events = append(events, alone)
	}
	for i, event := range events {
		event.Seq, event.Ts = uint64(i+1), newYear+int64(i)
	}
	return events
}

func writeOdd(t testing.TB) (*Written, []*store.Event) {
	w, events := NewWriter(workspace), oddEvents()
	check(t, w.Add("c", events))
	return must(w.Close("id"))(t), events
}

func TestEveryFieldOfAnEventComesBack(t *testing.T) {
	written, events := writeOdd(t)
	objects := must(objectstore.OpenFolder(t.TempDir()))(t)
	check(t, written.Store(t.Context(), objects))
	got := must(newArchive(objects, 0).ColdEvents(t.Context(), channelID("c"), written.File, everything()))(t)
	wantEvents(t, "the file", got, events)
	if !proto.Equal(got[0], events[0]) {
		t.Errorf("got %v, want %v", got[0], events[0])
	}
}

func TestAnOrdinaryParquetReaderSeesTheSame(t *testing.T) {
	type row struct {
		ChannelID string   `parquet:"channel_id"`
		Seq       int64    `parquet:"seq"`
		Type      string   `parquet:"type"`
		Text      *string  `parquet:"text,optional"`
		UserIDs   []string `parquet:"user_ids,list"`
	}
	written, events := writeOdd(t)
	rows := must(parquet.Read[row](bytes.NewReader(written.Content), written.File.Size))(t)
	if first := rows[0]; len(rows) != len(events) || first.ChannelID != "c" || first.Type != "reply" || *first.Text != events[0].Text || len(first.UserIDs) != 3 || rows[1].Text != nil {
		t.Errorf("%d rows start with %+v", len(rows), rows[:2])
	}
}

func TestManifestDescribesItsFile(t *testing.T) {
	const day = 86_400_000_000
	w := NewWriter("Acme Inc")
	check(t, w.Add("a", []*store.Event{{Seq: 4, Ts: newYear + day, Type: store.EventType_MESSAGE}, {Seq: 9, Ts: newYear + 40*day, Type: store.EventType_PIN_ADDED}}))
	check(t, w.Add("b", []*store.Event{{Seq: 1, Ts: newYear, Type: store.EventType_REPLY}}))
	for channel, seq := range map[string]uint64{"a": 10, "b": 1} {
		if w.Add(channel, []*store.Event{{Seq: seq}}) == nil {
			t.Errorf("seq %d of channel %s was taken out of order", seq, channel)
		}
	}
	written := must(w.Close("id"))(t)
	sum := sha256.Sum256(written.Content)
	want := fmt.Sprintf(`{"version":1,"workspace":"Acme Inc","key":"history/v1/workspace=%%41cme%%20%%49nc/year=2023/2023-01-01_2023-02-10_id.parquet","size":%d,"sha256":%q,`+
		`"events":3,"messages":2,"first_ts":"1672531200.000000","last_ts":"1675987200.000000","channels":[`+
		`{"channel_id":"a","first_seq":4,"last_seq":9,"first_ts":"1672617600.000000","last_ts":"1675987200.000000","events":2,"messages":1},`+
		`{"channel_id":"b","first_seq":1,"last_seq":1,"first_ts":"1672531200.000000","last_ts":"1672531200.000000","events":1,"messages":1}]}`, len(written.Content), hex.EncodeToString(sum[:]))
	if got := string(must(protocol.Marshal(written.Manifest))(t)); got != want {
		t.Errorf("the manifest is\n%s, want\n%s", got, want)
	}
	if key := written.File.Key; ID(key) != "id" || LastDate(key) != "2023-02-10" {
		t.Errorf("%s has the id %q and the date %q", key, ID(key), LastDate(key))
	}
}

func TestAnyWorkspaceHasAFolderOfItsOwn(t *testing.T) {
	objects := must(objectstore.OpenFolder(t.TempDir()))(t)
	for _, id := range []string{"a", "A", "%41", "..", "../a", "a/year=2023", "日本", strings.Repeat("Z", protocol.MaxIDBytes)} {
		escaped := strings.TrimSuffix(strings.TrimPrefix(Prefix(id), "history/v1/workspace="), "/")
		if got, err := url.PathUnescape(strings.ReplaceAll(escaped, "/more=", "")); got != id {
			t.Errorf("%q is escaped as %s, which reads %q, %v", id, escaped, got, err)
		}
		must(objects.Put(t.Context(), Prefix(id)+"year=2023/file", strings.NewReader(id)))(t)
	}
}

func indexOf(text string, size int64) (*index, error) {
	return openIndex(&store.ColdFile{FooterOffset: size, FooterHash: xxhash.Sum64String(text)}, workspace, []byte(text))
}

func TestIndexOfANewerVersionOrAnotherWorkspaceIsRefused(t *testing.T) {
	for text, want := range map[string]string{`{"version":2,"groups":7}`: "newer version", `{"version":1,"workspace":"x"}`: "another workspace"} {
		if _, err := indexOf(text, 4); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}

// Checksums keep damage from the parsers, so these give each input the right one.
func FuzzIndex(f *testing.F) {
	written, _ := writeOdd(f)
	f.Add(string(written.Content[written.File.FooterOffset:]))
	f.Fuzz(func(t *testing.T, text string) {
		x, err := indexOf(text, written.File.FooterOffset)
		if err != nil {
			return
		}
		files := Wholes{written.File.Key: {File: written.File, content: written.Content, index: x}}
		if _, err := files.ColdEvents(t.Context(), channelID("c"), written.File, everything()); err != nil && !protocol.HasCode(err, protocol.CodeColdDamaged) {
			t.Errorf("the read gave %v", err)
		}
	})
}

func FuzzRowGroup(f *testing.F) {
	written, events := writeOdd(f)
	entry := must(openIndex(written.File, workspace, written.Content[written.File.FooterOffset:]))(f).Groups[0]
	f.Add(written.Content[entry.Offset:][:entry.Size])
	f.Fuzz(func(t *testing.T, stored []byte) {
		g, err := openGroup(&groupEntry{Rows: len(events), Hash: checksum(xxhash.Sum64(stored))}, stored)
		if err != nil {
			return
		}
		if got, _ := (reader{channel: "c"}).take(nil, g, new(everything())); len(got) > len(events) {
			t.Errorf("%d rows gave %d events", len(events), len(got))
		}
	})
}
