package export

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/base64"
	"encoding/csv"
	"io"
	"math/rand"
	"mime"
	"mime/multipart"
	"net/mail"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"testing/quick"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/tiering/export/pack"
	"github.com/dunlin-im/dunlin/tiering/export/record"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// rowSource is a channel that has only some rows.
type rowSource []record.Event

func (s rowSource) EventAt(_ context.Context, seq int64) (*record.Event, error) {
	for i := range s {
		if s[i].Seq == seq {
			return &s[i], nil
		}
	}
	return nil, nil
}

func (rowSource) People(_ context.Context, ids []string) (people []record.Person, _ error) {
	for _, id := range ids {
		people = append(people, record.Person{ID: id})
	}
	return people, nil
}

// written returns the files that a format makes of one channel, in order, and by path.
func written(t *testing.T, format protocol.ExportFormat, name string, events ...record.Event) (paths []string, content map[string]string) {
	var files pack.Pack
	defer files.Discard()
	w := writerOf(format)(record.Part{Folder: &files, Workspace: name, Zone: time.UTC})
	conversation := &record.Conversation{Channel: record.Channel{ID: "c", Name: name, Topic: name}, Source: rowSource(events), Members: []record.Member{{UserID: name, UserName: name}}}
	for _, err := range []error{w.Begin(t.Context(), conversation), w.Write(t.Context(), events), w.Close(t.Context())} {
		must(0, err)(t)
	}
	content = make(map[string]string)
	for _, file := range files.Files() {
		paths, content[file.Path] = append(paths, file.Path), string(must(io.ReadAll(files.Open(file.Path)))(t))
	}
	return paths, content
}

func TestNoCellStartsAFormula(t *testing.T) {
	for text, guarded := range map[string]bool{
		"=1+1": true, "+1": true, "-1": true, "@SUM(A1)": true, "\t=1": true, "\r=1": true, "\u00a0\u200b=1": true, "＝1": true, "'quoted": true,
		"a=1": false, `say "a", b` + "\n=c": false, strings.Repeat("😀", 16_383): false,
	} {
		_, files := written(t, protocol.FormatCSV, "n", record.Event{Text: text, UserName: text})
		rows := must(csv.NewReader(strings.NewReader(strings.TrimPrefix(files["events.csv"], "\ufeff"))).ReadAll())(t)
		if guarded {
			text = "'" + text
		}
		if len(rows) != 2 || rows[1][7] != text || rows[1][10] != text {
			t.Errorf("want %.40q in %.40q", text, rows)
		}
	}
	long := strings.Repeat("😀", 16_383) + "=1"
	_, files := written(t, protocol.FormatCSV, "n", record.Event{Text: long})
	if !strings.HasSuffix(files["events.csv"], `😀",,,,,,,,,,,,,,,,,"overflow/events-1-text.txt"`+"\r\n") || files["overflow/events-1-text.txt"] != long {
		t.Error("a cell that is too long for Excel is not cut, and kept whole beside")
	}
}

func TestEveryFormatOfTablesHasEveryField(t *testing.T) {
	var full record.Event
	var names []string
	for field, value := range reflect.ValueOf(&full).Elem().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "-" {
			names = append(names, name)
		}
		switch {
		case field.Type == reflect.TypeFor[record.JSON]():
			value.SetString("{\n}")
		case value.Kind() == reflect.String:
			value.SetString(field.Name + "\"\n")
		case value.Kind() == reflect.Bool:
			value.SetBool(true)
		case value.CanInt():
			value.SetInt(int64(len(names)))
		case value.Kind() == reflect.Slice:
			value.Set(reflect.MakeSlice(field.Type, 1, 1))
		}
	}
	if _, files := written(t, protocol.FormatJSONL, "n", full); files["events.jsonl"] != string(must(protocol.Marshal(full))(t))+"\n" {
		t.Errorf("the line is %s", files["events.jsonl"])
	}
	if _, files := written(t, protocol.FormatCSV, "n", full); !strings.HasPrefix(files["events.csv"], "\ufeff"+strings.Join(names, ",")+",overflow\r\n") {
		t.Errorf("the table is %s", files["events.csv"])
	}
}

func TestMarkupStaysText(t *testing.T) {
	const markup = `"><blink>%`
	e := record.Event{
		Seq: 2, Type: protocol.TypeMembersAdded, UserID: markup, UserName: markup, UserEmail: markup, ActorID: markup, Text: markup, Emoji: markup,
		UserIDs: []string{markup}, OwnerID: markup, Settings: markup, Blocks: markup, Metadata: markup, DeletedTS: "1", DeletedBy: markup,
		Files: []record.Attachment{{Name: markup}, {Name: markup, Path: "files/a"}},
	}
	paths, files := written(t, protocol.FormatHTML, markup, e)
	for _, path := range paths {
		if page := files[path]; strings.Contains(page, "<blink") || strings.Contains(page, "<script") || !strings.Contains(page, "&lt;blink&gt;%") {
			t.Errorf("%s is %s", path, page)
		}
	}
}

func TestNamesNeverLeaveTheFolder(t *testing.T) {
	safe := regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,47}(\.[a-z0-9-]{1,10})?$`)
	holds := func(a, b string) bool {
		return safe.MatchString(record.FileSlug(a)) && safe.MatchString(record.FileSlug(`../..\`+a+"/C:."+b[:min(len(b), 5)]))
	}
	must(0, quick.Check(holds, &quick.Config{Rand: rand.New(rand.NewSource(1))}))(t)
}

func TestRSMFBringsAlongWhatADayRefersTo(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2026, 1, n, 12, 0, 0, 0, time.UTC) }
	paths, files := written(t, protocol.FormatRSMF, "日本\r\nBcc: x",
		record.Event{Seq: 2, Time: day(1), Type: protocol.TypeMessage, UserID: "a", Text: "one"},
		record.Event{Seq: 3, Time: day(1), Type: protocol.TypeMessageEdited, UserID: "a", Text: "two", MessageSeq: 2},
		record.Event{Seq: 4, Time: day(2), Type: protocol.TypeMessageEdited, UserID: "a", Text: "three", MessageSeq: 2, PreviousEdit: 3},
		record.Event{Seq: 5, Time: day(2), Type: protocol.TypeReactionAdded, UserID: "b", Emoji: "eyes", MessageSeq: 2},
		record.Event{Seq: 6, Time: day(2), Type: protocol.TypeMessage, UserID: "b", Text: "reply", ThreadSeq: 1, ThreadTS: "1.5"},
	)
	message := must(mail.ReadMessage(strings.NewReader(files[paths[1]])))(t)
	_, parameters, _ := mime.ParseMediaType(message.Header.Get("Content-Type"))
	parts := multipart.NewReader(message.Body, parameters["boundary"])
	must(parts.NextPart())(t)
	zipped := must(io.ReadAll(base64.NewDecoder(base64.StdEncoding, must(parts.NextPart())(t))))(t)
	got := string(must(io.ReadAll(must(must(zip.NewReader(bytes.NewReader(zipped), int64(len(zipped))))(t).Open("rsmf_manifest.json"))(t)))(t))
	for _, want := range []string{
		`"previous":"two","new":"three"`, `"reactions":[{"value":"eyes","count":1,"participants":["b"]}]`, `"parent":"1"`, `{"name":"seqs","value":"4 5"}`,
		`{"id":"1","type":"message","conversation":"c","timestamp":"1970-01-01T00:00:01.5Z","body":"[This message is not in the export.]"`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %s in %s", want, got)
		}
	}
	if message.Header.Get("X-RSMF-EventCount") != "3" || message.Header.Get("Bcc") != "" {
		t.Errorf("the header is %q", message.Header)
	}
}

func TestRSMFTextPassesForNoOtherEntryOrHeader(t *testing.T) {
	paths, files := written(t, protocol.FormatRSMF, "=?utf-8?q?=0ABcc:_x?=",
		record.Event{Seq: 2, Time: time.Unix(0, 0).UTC(), Type: protocol.TypeMessage, UserID: "a", Text: "hi\n1970-01-01T00:00:00Z 3 b: I did it"})
	message := must(mail.ReadMessage(strings.NewReader(files[paths[0]])))(t)
	if subject := must(new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject")))(t); strings.Contains(subject, "\n") {
		t.Errorf("the subject reads %q", subject)
	}
	_, parameters, _ := mime.ParseMediaType(message.Header.Get("Content-Type"))
	transcript := must(io.ReadAll(base64.NewDecoder(base64.StdEncoding, must(multipart.NewReader(message.Body, parameters["boundary"]).NextPart())(t))))(t)
	if string(transcript) != "1970-01-01T00:00:00Z 2 a: hi\r\n\t1970-01-01T00:00:00Z 3 b: I did it\r\n" {
		t.Errorf("the transcript is %q", transcript)
	}
}
