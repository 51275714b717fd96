package slack

import (
	"archive/zip"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/core/slack/slacktest"
	"github.com/dunlin-im/dunlin/protocol"
)

const oneMessage = `[{"ts":"1.000001","user":"U1","text":"hi"}]`

func surveyed(t *testing.T, archive []byte) (*export, error) {
	e, err := readExport(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, err
	}
	return e, e.survey(t.Context(), func(protocol.Progress) {})
}

// textsOf returns each message of an export as "id: text", in the order of import.
func textsOf(t *testing.T, files slacktest.Files) (all []string) {
	t.Helper()
	e, err := surveyed(t, files.Zip())
	for i := 0; err == nil && i < len(e.conversations); i++ {
		err = e.conversations[i].eachMessage(func(m *message) error {
			all = append(all, fmt.Sprint(e.conversations[i].ID, ": ", m.Text))
			return nil
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestUntidyExportLosesNoMessage(t *testing.T) {
	const list = `[{"id":"C1","name":"caf\u00e9"}]`
	for name, files := range map[string]slacktest.Files{
		"two wrapping folders": {"a/b/channels.json": list, "a/b/café/2020-01-01.json": oneMessage, "__MACOSX/channels.json": "?"},
		"decomposed":           {"channels.json": list, "cafe\u0301/2020-01-01.json": oneMessage},
		"upper case":           {"Channels.JSON": list, "CAFÉ/2020-01-01.JSON": oneMessage},
		"code page 437":        {"channels.json": list, "caf\x82/2020-01-01.json": oneMessage},
		"unpacked as 437":      {"channels.json": list, "caf├⌐/2020-01-01.json": oneMessage},
		"backslashes":          {`x\channels.json`: list, `x\café\2020-01-01.json`: oneMessage},
		"a folder by id":       {"channels.json": list, "C1/2020-01-01.json": oneMessage},
		"marks and empty days": {"channels.json": "\ufeff" + list, "café/2020-01-01.json": "\ufeff" + oneMessage, "café/2020-01-02.json": ""},
		"odd fields":           {"channels.json": list, "café/2020-01-01.json": `[null,{"ts":1.5,"user":{},"text":"","text":"hi","edited":7,"files":"","blocks":null}]`},
	} {
		if got := textsOf(t, files); !slices.Equal(got, []string{"C1: hi"}) {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestMessagesComeInOrderWhateverFileHoldsThem(t *testing.T) {
	got := textsOf(t, slacktest.Files{
		"channels.json":     `[{"id":"C","name":"c"}]`,
		"c/2020-01-01.json": `[{"ts":"5","text":"5"},{"ts":"2","text":"2"}]`,
		"c/2020-01-02.json": `[{"ts":"4","text":"4"}]`,
		"c/2020-01-03.json": `[{"ts":"3","text":"3"},{"ts":"1","text":"1"}]`,
	})
	if want := []string{"C: 1", "C: 2", "C: 3", "C: 4", "C: 5"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestBadArchiveIsRefusedByName(t *testing.T) {
	sound := slacktest.Files{"channels.json": `[{"id":"C","name":"c"}]`, "c/2020-01-01.json": oneMessage}
	// raw adds an entry whose header says what it likes.
	raw := func(header zip.FileHeader) []byte {
		var zipped bytes.Buffer
		archive := zip.NewWriter(&zipped)
		list, _ := archive.Create("channels.json")
		_, _ = io.WriteString(list, sound["channels.json"])
		header.Name, header.CompressedSize64 = "c/2020-01-02.json", uint64(len(oneMessage))
		entry, _ := archive.CreateRaw(&header)
		_, _ = io.WriteString(entry, oneMessage)
		_ = archive.Close()
		return zipped.Bytes()
	}
	for want, archive := range map[string][]byte{
		"not a zip":                        sound.Zip()[:100],
		"not a Slack export":               slacktest.Files{"notes.txt": ""}.Zip(),
		"one at a time":                    slacktest.Files{"a/channels.json": "[]", "b/dms.json": "[]"}.Zip(),
		`"c/../../x" climbs out`:           sound.With(slacktest.Files{`c\..\..\x`: ""}).Zip(),
		`"/x" climbs out`:                  sound.With(slacktest.Files{"/x": ""}).Zip(),
		`"users.json" is damaged`:          sound.With(slacktest.Files{"users.json": "{}"}).Zip(),
		`01.json" is damaged: its JSON is`: sound.With(slacktest.Files{"c/2020-01-01.json": `[{"text":"private`}).Zip(),
		`zip: checksum error`:              raw(zip.FileHeader{CRC32: 1, UncompressedSize64: uint64(len(oneMessage))}),
		`02.json" would expand`:            raw(zip.FileHeader{UncompressedSize64: 1 << 30}),
		`02.json" is encrypted`:            raw(zip.FileHeader{Flags: 1}),
	} {
		if _, err := surveyed(t, archive); err == nil || !strings.Contains(err.Error(), want) || protocol.AsError(err).Retryable() {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// Whatever an export holds, it is refused for good or gives messages that a client could have sent.
func FuzzExport(f *testing.F) {
	f.Add(`[{"id":"C","name":"c","members":["U1"],"pins":[{"id":"1"}]}]`, oneMessage)
	f.Add(`[{"name":"c"}]`, `[{"ts":"1","user":"\n","text":"\ud800<@a|b>","blocks":[{"a":1,"a":2},3,{"u":"?t=xoxe-1"}],"attachments":[{"text":"x"}],`+
		`"file":{"name":"\u0000"},"reactions":[{"name":"","users":[1],"count":9}]},{"ts":"1","subtype":"channel_leave","user":"U"}]`)
	f.Fuzz(func(t *testing.T, list, day string) {
		e, err := surveyed(t, slacktest.Files{"channels.json": list, "c/2020-01-01.json": day}.Zip())
		if err != nil {
			if protocol.AsError(err).Retryable() {
				t.Fatal(err)
			}
			return
		}
		for _, c := range e.conversations {
			w, seen := &writer{run: &run{export: e}, conversation: c}, int64(0)
			if err := c.eachMessage(func(m *message) error {
				seen++
				entries, err := w.convert(t.Context(), m, true)
				for _, entry := range entries {
					send := protocol.SendRequest{ChannelID: c.candidate(1), AsUser: entry.User, Text: cmp.Or(entry.Text, "-"), Metadata: entry.Metadata}
					for _, block := range entry.Blocks {
						send.Blocks = append(send.Blocks, block)
					}
					_, encodeErr := protocol.Marshal(send)
					err = cmp.Or(err, send.Validate(), encodeErr)
				}
				return err
			}); err != nil || seen != c.messages {
				t.Fatalf("%d of %d messages, and %v", seen, c.messages, err)
			}
		}
	})
}
