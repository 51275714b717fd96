package e2e

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
	"github.com/dunlin-im/dunlin/tiering"
	"github.com/dunlin-im/dunlin/tiering/export"
	"github.com/dunlin-im/dunlin/tiering/export/manifest"
	"github.com/dunlin-im/dunlin/tiering/export/record"
	"github.com/dunlin-im/dunlin/tiering/parquetv1"
)

// exportServer has small parts, and watches its object storage.
type exportServer struct {
	*server
	watch *exportWatch
}

type exportWatch struct {
	// beforePart, if set, runs before a part's content is stored, and can fail that.
	beforePart atomic.Pointer[func(context.Context) error]
	// cold has the storage of each cold file that has been read, by key, and coldBytes how much was.
	cold      sync.Map
	coldBytes atomic.Int64
	// coldSeqs has the seq of each cold event that has been read.
	coldSeqs sync.Map
}

type exportObjects struct {
	objectstore.Store
	*exportWatch
}

func (o exportObjects) Put(ctx context.Context, key string, content io.Reader) (int64, error) {
	if hook := o.beforePart.Load(); hook != nil && strings.HasPrefix(key, "exports/") && strings.HasSuffix(key, ".data") {
		if err := (*hook)(ctx); err != nil {
			return 0, err
		}
	}
	return o.Store.Put(ctx, key, content)
}

func (o exportObjects) Read(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if strings.HasPrefix(key, "history/") {
		o.cold.Store(key, o.Store)
		o.coldBytes.Add(length)
	}
	return o.Store.Read(ctx, key, offset, length)
}

type exportArchive struct {
	*parquetv1.Archive
	*exportWatch
}

func (a exportArchive) ColdEvents(ctx context.Context, id store.ChannelID, file *store.ColdFile, r store.Range) ([]*store.Event, error) {
	events, err := a.Archive.ColdEvents(ctx, id, file, r)
	for _, event := range events {
		a.coldSeqs.Store(event.Seq, true)
	}
	return events, err
}

func (w *exportWatch) wrap(s *server, config *core.Config) {
	config.Files.Objects = exportObjects{config.Files.Objects, w}
	config.Archive = exportArchive{parquetv1.NewArchive(config.Files.Objects, 0, s.logger), w}
}

func exportFeature(name string, test func(*testing.T, exportServer)) feature {
	var watches sync.Map
	return feature{name: name, prepare: func(s *server) func(string, *core.Config) {
		watch := new(exportWatch)
		watches.Store(s, watch)
		s.configureTiering = func(_ string, config *tiering.Config) { config.Export = export.Limits{Events: 7} }
		return func(_ string, config *core.Config) { watch.wrap(s, config) }
	}, test: func(t *testing.T, s *server) {
		watch, _ := watches.LoadAndDelete(s)
		test(t, exportServer{s, watch.(*exportWatch)})
	}}
}

func (s *server) exporter() *user {
	return s.as(protocol.Identity{User: "counsel", Role: protocol.RoleCompliance})
}

func (u *user) awaitExport(id string) (ended protocol.Export) {
	u.t.Helper()
	eventually(u.t, "the export has ended", func() bool {
		ended = must(u.Export(bounded(u.t), id))(u.t)
		return !ended.State.Active()
	})
	return ended
}

// exported is an export, as one zip gave it.
type exported struct {
	t *testing.T
	fs.FS
}

func (u *user) downloadExport(id string) exported {
	u.t.Helper()
	body := must(u.DownloadExport(bounded(u.t), id, ""))(u.t)
	defer body.Close()
	return unzipExport(u.t, must(io.ReadAll(body))(u.t))
}

func unzipExport(t *testing.T, zipped []byte) exported {
	return exported{t, must(zip.NewReader(bytes.NewReader(zipped), int64(len(zipped))))(t)}
}

// finishExport returns one that must succeed and verify.
func (u *user) finishExport(id string) exported {
	u.t.Helper()
	if ended := u.awaitExport(id); ended.State != protocol.JobDone {
		u.t.Fatalf("the export is %s: %v", ended.State, ended.Error)
	}
	got := u.downloadExport(id)
	must(manifest.Verify(got, must(u.ExportKey(bounded(u.t)))(u.t).Fingerprint))(u.t)
	return got
}

func (u *user) export(request protocol.ExportRequest) exported {
	u.t.Helper()
	if request.Format == "" {
		request.Format = protocol.FormatJSONL
	}
	return u.finishExport(must(u.CreateExport(bounded(u.t), request))(u.t).ID)
}

// read returns the files that match a pattern in every part, end to end.
func (e exported) read(pattern string) (all string) {
	for _, name := range must(fs.Glob(e, "*/"+pattern))(e.t) {
		all += string(must(fs.ReadFile(e, name))(e.t))
	}
	return all
}

// exportedRow is what tests look at in a row of JSON.
type exportedRow struct {
	ChannelID string              `json:"channel_id"`
	Seq       uint64              `json:"seq"`
	Type      string              `json:"type"`
	Text      string              `json:"text"`
	UserEmail string              `json:"user_email"`
	Edited    bool                `json:"edited"`
	DeletedBy string              `json:"deleted_by"`
	Files     []record.Attachment `json:"files"`
}

func (e exported) rows(channelID string) (rows []exportedRow) {
	for line := range strings.Lines(e.read("events.jsonl")) {
		var row exportedRow
		if check(e.t, protocol.Unmarshal([]byte(line), &row)); row.ChannelID == channelID {
			rows = append(rows, row)
		}
	}
	return rows
}

func (e exported) parts() (parts []protocol.PartManifest) {
	for _, name := range must(fs.Glob(e, "*/"+protocol.ManifestName))(e.t) {
		parts = append(parts, protocol.PartManifest{})
		check(e.t, protocol.Unmarshal(must(fs.ReadFile(e, name))(e.t), &parts[len(parts)-1]))
	}
	return parts
}

// fates has a letter for each of a channel's events, from the manifests: x if it is exported,
// - if outside the scope, and > if after the point; d if expired, e if erased, and ! if unreadable.
func (e exported) fates(channelID string) (fates string) {
	e.t.Helper()
	letters := map[protocol.Fate]string{
		protocol.FateExported: "x", protocol.FateOutsideScope: "-", protocol.FateAfterPoint: ">",
		protocol.FateExpired: "d", protocol.FateErased: "e", protocol.FateUnreadable: "!",
	}
	var last uint64
	for _, part := range e.parts() {
		for _, c := range part.Channels {
			for i := 0; i < len(c.Ranges) && c.ID == channelID; i++ {
				r := c.Ranges[i]
				if last = c.LastSeq; r.From != uint64(len(fates))+1 {
					e.t.Fatalf("in %s, the range %+v follows %q", channelID, r, fates)
				}
				fates += strings.Repeat(letters[r.Fate], int(r.Through-r.From+1))
			}
		}
	}
	if uint64(len(fates)) != last {
		e.t.Fatalf("the ranges of %s give %q, and its last seq is %d", channelID, fates, last)
	}
	return fates
}

// wantFates also checks that the rows are those that the manifests call exported.
func (e exported) wantFates(channelID, want string) {
	e.t.Helper()
	got := e.fates(channelID)
	if got != want {
		e.t.Errorf("the fates in %s are %q, want %q", channelID, got, want)
	}
	var listed, written []uint64
	for i := range got {
		if got[i] == 'x' {
			listed = append(listed, uint64(i+1))
		}
	}
	for _, row := range e.rows(channelID) {
		written = append(written, row.Seq)
	}
	if fmt.Sprint(listed) != fmt.Sprint(written) {
		e.t.Errorf("in %s the manifests list %v, and the rows are %v", channelID, listed, written)
	}
}

const (
	exportedMarkup  = `<script>alert("x")</script> & <img src=x onerror=alert(1)>`
	exportedFormula = "=HYPERLINK(\"http://example.invalid\",\"x\")\nsecond line, with \r and 日本語"
	exportedBytes   = "the attachment's bytes"
	// exportedEvents is how many writeExportable makes, and exportedMessages how many of those are messages.
	exportedEvents, exportedMessages = 16, 5
)

// writeExportable fills a channel with one of everything, over two days, and deletes it.
func (s *server) writeExportable(id string) {
	t, ctx, alice, bob := s.t, bounded(s.t), s.member("alice"), s.member("bob")
	must(alice.SetProfile(ctx, "alice", protocol.Profile{Name: "Alice Ångström <b>", Email: "alice@example.com"}))(t)
	s.create(protocol.KindPrivate, id, "alice", "bob")
	must(s.backend().UpdateChannel(ctx, id, protocol.UpdateChannelRequest{Name: new("../../Q3 <plans>")}))(t)
	first := protocol.MessageRef{ChannelID: id, TS: alice.say(id, "first wording").TS}
	regretted := protocol.MessageRef{ChannelID: id, TS: bob.say(id, exportedMarkup).TS}
	file := must(alice.Upload(ctx, strings.NewReader(exportedBytes), dunlin.UploadOptions{Name: "..CON Plan.TXT", ChannelID: id}))(t)
	must(alice.Send(ctx, protocol.SendRequest{ChannelID: id, Text: exportedFormula, Files: []string{file.ID}, Metadata: protocol.RawJSON(`{"k":1}`)}))(t)
	must(alice.Edit(ctx, first, protocol.EditRequest{Text: new("second wording")}))(t)
	must(bob.React(ctx, first, "eyes"))(t)
	must(s.backend().AddMembers(ctx, id, "carol"))(t)
	s.stepClock(24 * time.Hour)
	must(bob.Send(ctx, protocol.SendRequest{ChannelID: id, Text: "a reply", ThreadTS: first.TS}))(t)
	must(alice.Edit(ctx, first, protocol.EditRequest{Text: new("third wording")}))(t)
	must(bob.Unreact(ctx, first, "eyes"))(t)
	must(bob.Pin(ctx, first))(t)
	must(bob.Delete(ctx, regretted))(t)
	must(bob.RemoveMember(ctx, id, "bob"))(t)
	alice.say(id, strings.Repeat("=long ", 6000))
	must(s.backend().DeleteChannel(ctx, id))(t)
}
