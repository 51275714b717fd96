package export

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/dunlin-im/dunlin/core/exports"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/push"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/tiering/export/pack"
	"github.com/dunlin-im/dunlin/tiering/export/record"
)

// part is a folder that is being written.
type part struct {
	manifest protocol.PartManifest
	files    pack.Pack
	writer   record.Writer
	// channel is the one that the writer has begun.
	channel string
	ranges  int
}

// openPart returns the part that is being written, which may be new.
func (j *job) openPart() *part {
	if j.part == nil {
		written := j.at.Written
		j.part = &part{manifest: protocol.PartManifest{
			Version: protocol.ManifestVersion, Region: written.Region, Number: written.Parts + 1, PreviousPart: written.LastPart,
		}}
		j.part.writer = writerOf(j.Format)(record.Part{
			Folder: &j.part.files, Name: protocol.PartFolder(written.Region, written.Parts+1), ExportID: j.lease.ID, Workspace: j.lease.Workspace,
			ExportRequest: j.ExportRequest, AsOf: j.AsOf.Time().In(j.zone), Zone: j.zone,
		})
	}
	return j.part
}

// ownData is user.json, in an access request.
type ownData struct {
	people.Dossier
	PushDevices []protocol.Device `json:"push_devices"`
}

// beginFirstPart sees to it that even a region with nothing to export has a part.
func (j *job) beginFirstPart(ctx context.Context) error {
	p := j.openPart()
	if !j.AccessRequest {
		return nil
	}
	w, err := j.Region.Workspaces.Get(ctx, j.lease.Workspace)
	if err != nil || w.Record().Placement.Home != j.Region.Name {
		return err
	}
	user := people.ID{Workspace: j.lease.Workspace, User: j.Users[0]}
	dossier, dossierErr := people.DossierOf(ctx, j.Region.Chat.Backend, user)
	devices, devicesErr := push.Registered(ctx, j.Region.Chat.Backend, user)
	encoded, encodeErr := exports.EncodeManifest(ownData{dossier, devices})
	file := p.files.Create("user.json")
	_, err = file.Write(encoded)
	return errors.Join(dossierErr, devicesErr, encodeErr, err, file.Close())
}

func (p *part) reaches(limits Limits) bool {
	m := &p.manifest
	return m.Counts.Events >= limits.Events || p.files.Size() >= limits.Bytes || len(m.Channels) >= limits.Channels ||
		p.ranges+len(p.files.Files())+len(m.MissingAttachments) >= limits.Entries
}

// account adds a channel's next range to the manifest.
func (p *part) account(channelID string, lastSeq uint64, r protocol.SeqRange) {
	m := &p.manifest
	if n := len(m.Channels); n == 0 || m.Channels[n-1].ID != channelID {
		m.Channels = append(m.Channels, protocol.ManifestChannel{ID: channelID, LastSeq: lastSeq})
	}
	switch count := int64(r.Through - r.From + 1); r.Fate {
	case protocol.FateExported:
		m.Counts.Events += count
	case protocol.FateExpired, protocol.FateErased:
		m.Counts.Destroyed += count
	case protocol.FateUnreadable:
		m.Counts.Unreadable += count
	case protocol.FateOutsideScope, protocol.FateAfterPoint, protocol.FateNeverStored:
	}
	c := &m.Channels[len(m.Channels)-1]
	if n := len(c.Ranges); n > 0 && c.Ranges[n-1].Fate == r.Fate && c.Ranges[n-1].Detail == r.Detail {
		c.Ranges[n-1].Through = r.Through
		return
	}
	c.Ranges, p.ranges = append(c.Ranges, r), p.ranges+1
}

// endPart stores the part, if there is one, and then the checkpoint.
func (j *job) endPart(ctx context.Context) error {
	p := j.part
	if p == nil {
		return nil
	}
	defer j.discardPart()
	if err := p.writer.Close(ctx); err != nil {
		return err
	}
	m := &p.manifest
	m.Files, m.Counts.Files, m.Counts.Bytes = p.files.Files(), int64(len(p.files.Files())), p.files.Size()
	encoded, err := exports.EncodeManifest(m)
	if err != nil {
		return err
	}
	digest := protocol.Digest(encoded)
	if err := j.put(ctx, exports.ContentKey(j.lease.ID, digest), p.files.Content()); err != nil {
		return err
	}
	if err := j.put(ctx, exports.ManifestKey(j.lease.ID, digest), bytes.NewReader(encoded)); err != nil {
		return err
	}
	j.at.Written.Parts, j.at.Written.LastPart = m.Number, digest
	j.at.Written.Counts.Add(m.Counts)
	return j.lease.Save(ctx, j.at)
}

func (j *job) put(ctx context.Context, key string, content io.Reader) error {
	_, err := j.Region.Objects.Put(ctx, key, content)
	if errors.Is(err, objectstore.ErrFull) {
		return protocol.Errorf(protocol.CodeStorageFull, "the object storage has no room for the export")
	}
	return err
}

func (j *job) discardPart() {
	if j.part != nil {
		j.part.files.Discard()
		j.part = nil
	}
}
