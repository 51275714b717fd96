package export

import (
	"context"
	"errors"

	"github.com/dunlin-im/dunlin/core/files"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/tiering/export/record"
)

// copyAttachments puts a message's files in the part, or in its manifest why it cannot.
func (c *channelExport) copyAttachments(ctx context.Context, message *record.Event) error {
	m := &c.part.manifest
	for i := range message.Files {
		file := &message.Files[i]
		err := c.copyAttachment(ctx, file)
		if err == nil {
			m.Counts.Attachments++
			continue
		}
		missing := protocol.MissingAttachment{ChannelID: c.id, Seq: uint64(message.Seq), FileID: file.ID, Fate: protocol.FateNeverStored}
		switch {
		case errors.Is(err, files.ErrNeverStored):
		case !errors.Is(err, objectstore.ErrNotFound) && !errors.Is(err, files.ErrShort):
			return err
		default:
			var lookErr error
			if missing.Fate, lookErr = c.fateOfLost(ctx, missing.Seq); lookErr != nil {
				return lookErr
			}
		}
		if missing.Fate == protocol.FateUnreadable {
			_ = c.explain(err)
			missing.Detail = "the storage for files does not have all of it"
			m.Counts.Unreadable++
		}
		m.MissingAttachments = append(m.MissingAttachments, missing)
	}
	return nil
}

func (c *channelExport) copyAttachment(ctx context.Context, file *record.Attachment) error {
	stored := files.Config{Objects: c.Region.Objects, Peers: c.Region.Peers, Workspaces: c.Region.Workspaces}
	path := "files/" + record.Slug(file.ID) + "-" + record.FileSlug(file.Name)
	copied := c.part.files.Start(path)
	if err := stored.CopyTo(ctx, copied, c.lease.Workspace, file.ID); err != nil {
		copied.Abandon()
		return err
	}
	file.Path = path
	return copied.Close()
}

// fateOfLost says why the file of the message at seq is gone: a file goes only after its message.
func (c *channelExport) fateOfLost(ctx context.Context, seq uint64) (protocol.Fate, error) {
	if _, err := c.log.refresh(ctx); err != nil {
		return "", err
	}
	switch message, err := c.log.first(ctx, span{seq, seq}); {
	case err != nil:
		return "", err
	case message == nil:
		return protocol.FateExpired, nil
	case message.Erased:
		return protocol.FateErased, nil
	}
	return protocol.FateUnreadable, nil
}
