package backup

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/objectstore"
)

// Damage describes each channel of a restored region whose log does not end where its head
// says, as when tables were copied at different times, or whose cold files are not all in the
// bucket. Nothing may be writing to the region.
func Damage(ctx context.Context, r *region.Region) (found []string, _ error) {
	for shard := range r.Shards {
		var ids []store.ChannelID
		if err := history.EachRow(ctx, r.Store, store.ShardChannels(shard), func(row *store.Entry) error {
			ids = append(ids, store.ChannelNamed(row.Name))
			return nil
		}); err != nil {
			return nil, err
		}
		faults, err := chat.Each(ctx, ids, func(ctx context.Context, id store.ChannelID) (string, error) {
			fault, err := logDamage(ctx, r.Store, id)
			if fault == "" && err == nil {
				fault, err = coldDamage(ctx, r, id)
			}
			if fault != "" {
				fault = fmt.Sprintf("channel %q of workspace %q %s", id.ID, id.Workspace, fault)
			}
			return fault, err
		})
		if err != nil {
			return nil, err
		}
		found = append(found, slices.DeleteFunc(faults, func(fault string) bool { return fault == "" })...)
	}
	return found, nil
}

func logDamage(ctx context.Context, in store.Store, id store.ChannelID) (string, error) {
	summary, err := in.Channel(ctx, id)
	if err != nil || summary.Head == nil { // a projection was cut short, and its replay has mended that
		return "", err
	}
	last := summary.Head.Seq
	events, err := in.Events(ctx, id, summary.Head.Bucket, store.Range{From: last, Through: math.MaxInt64, Limit: 2, MaxBytes: math.MaxInt})
	switch hot := last > summary.Marks.ColdThrough() && summary.Marks.Passed(last-1, last) == 0; {
	case err != nil:
		return "", err
	case len(events) > 0 && events[len(events)-1].Seq > last:
		return fmt.Sprintf("has events beyond its last seq, %d", last), nil
	case hot && len(events) == 0:
		return fmt.Sprintf("lacks its last event, seq %d", last), nil
	}
	return "", nil
}

func coldDamage(ctx context.Context, r *region.Region, id store.ChannelID) (fault string, _ error) {
	err := history.EachRow(ctx, r.Store, id.Segments(), func(row *store.Entry) error {
		segment, err := store.Decode[store.Segment](row.Value)
		if err != nil || fault != "" {
			return err
		}
		if r.Objects == nil {
			return errors.New("the region has cold history, so the restore needs --s3-bucket")
		}
		content, err := r.Objects.Read(ctx, segment.File.Key, 0, 1)
		if errors.Is(err, objectstore.ErrNotFound) {
			fault = "lacks the cold file " + segment.File.Key
			return nil
		} else if err != nil {
			return err
		}
		return content.Close()
	})
	return fault, err
}
