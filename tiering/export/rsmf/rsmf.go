// Package rsmf writes an export in Relativity's Short Message Format: for each channel and
// day an email, whose attachment is a zip of a manifest and the messages' files.
package rsmf

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/flate"

	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/tiering/export/csv"
	"github.com/dunlin-im/dunlin/tiering/export/record"
)

// maxListed is the most stays for which each file lists the members. Beyond it a file
// names those who took part, and members.csv has the rest.
const maxListed = 5000

type writer struct {
	part       record.Part
	roster     record.Roster
	compressor *flate.Writer
	channel    *record.Conversation
	day        *day // nil between files
	files      int
}

// New starts a part.
func New(part record.Part) record.Writer {
	compressor, _ := flate.NewWriter(nil, flate.BestSpeed) // it fails only for an unknown level
	return &writer{part: part, roster: csv.NewRoster(part), compressor: compressor}
}

func (w *writer) Begin(ctx context.Context, c *record.Conversation) error {
	w.channel = c
	return errors.Join(w.endDay(ctx), w.roster.Add(c))
}

func (w *writer) Write(ctx context.Context, events []record.Event) (err error) {
	for i := 0; i < len(events) && err == nil; i++ {
		if w.day != nil && !w.day.takes(&events[i]) {
			err = w.endDay(ctx)
		}
		if w.day == nil {
			w.day = newDay(w.channel, &events[i], w.part.Zone)
		}
		err = cmp.Or(err, w.day.add(ctx, &events[i]))
	}
	return err
}

func (w *writer) Close(ctx context.Context) error {
	return errors.Join(w.endDay(ctx), w.roster.Close())
}

func (w *writer) endDay(ctx context.Context) error {
	d := w.day
	if w.day = nil; d == nil {
		return nil
	}
	m, err := w.manifestOf(ctx, d)
	if err != nil {
		return err
	}
	w.files++
	file := w.part.Create(fmt.Sprintf("%05d-%s-%s.rsmf", w.files, record.Slug(d.Title()), d.first.Format(time.DateOnly)))
	err = writeMail(file, d, m, func(attachment io.Writer) error { return w.writeZip(attachment, d, m) })
	return errors.Join(err, file.Close())
}

func (w *writer) manifestOf(ctx context.Context, d *day) (*manifest, error) {
	c := conversation{ID: d.ID, Display: d.Title(), Platform: "dunlin", Type: "channel"}
	if d.Kind == string(protocol.KindDM) {
		c.Type = "direct"
	}
	if len(d.Members) > maxListed {
		c.Participants = slices.Clone(d.users)
	}
	for i := 0; i < len(d.Members) && len(d.Members) <= maxListed; i++ {
		if m := &d.Members[i]; m.JoinedSeq <= d.firstSeq && (m.LeftSeq == 0 || m.LeftSeq >= d.firstSeq) {
			c.Participants = append(c.Participants, d.user(m.UserID))
		}
	}
	if users := w.part.Users; len(users) == 1 && slices.Contains(c.Participants, users[0]) {
		c.Custodian = users[0]
	}
	c.Custom.add("kind", d.Kind)
	c.Custom.add("topic", d.Topic)
	c.Custom.add("workspace", w.part.Workspace)
	c.Custom.add("export", w.part.ExportID)
	c.Custom.add("time_zone", w.part.TimeZone)
	if !d.Deleted.IsZero() {
		c.Custom.add("deleted_at", d.Deleted.Format(time.RFC3339Nano))
	}
	for _, e := range d.events {
		e.Custom.add("seqs", string(e.seqs))
	}
	slices.SortStableFunc(d.events, func(a, b *event) int { return a.Timestamp.Compare(b.Timestamp) })
	m := &manifest{Version: version, Collection: d.ID, Conversations: []conversation{c}, Events: d.events}
	people, err := d.People(ctx, d.users)
	for _, person := range people {
		m.Participants = append(m.Participants, participantOf(person))
	}
	return m, err
}

func (w *writer) writeZip(to io.Writer, d *day, m *manifest) error {
	archive := zip.NewWriter(to)
	archive.RegisterCompressor(zip.Deflate, func(out io.Writer) (io.WriteCloser, error) {
		w.compressor.Reset(out)
		return w.compressor, nil
	})
	create := func(name string) (io.Writer, error) {
		return archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: d.last})
	}
	file, err := create("rsmf_manifest.json")
	if err == nil {
		err = json.MarshalWrite(file, m, jsontext.AllowDuplicateNames(true))
	}
	for i := 0; i < len(d.attached) && err == nil; i++ {
		if file, err = create(path.Base(d.attached[i])); err == nil {
			_, err = io.Copy(file, w.part.Open(d.attached[i]))
		}
	}
	return errors.Join(err, archive.Close())
}
