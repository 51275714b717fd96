package move

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	pageItems = 1000
	pageBytes = 1 << 20
)

// channelCopy is one channel on its way, in any number of batches.
type channelCopy struct {
	*move
	id      store.ChannelID
	summary store.Summary
}

func (m *move) copyChannels(ctx context.Context) (err error) {
	users := make(map[string]bool)
	for _, id := range m.ids {
		c := channelCopy{move: m, id: id}
		if c.summary, err = m.From.Channel(ctx, id); err != nil {
			return err
		}
		if err := c.copy(ctx, users); err != nil {
			return fmt.Errorf("at channel %q: %w", id.ID, err)
		}
		m.report.Channels++
		m.Progress(protocol.Progress{Stage: "channels", Done: m.report.Channels, Total: int64(len(m.ids))})
	}
	if err := m.flush(ctx); err != nil {
		return err
	}
	return each(ctx, slices.Collect(maps.Keys(users)), func(ctx context.Context, user string) error {
		want, err := m.From.ChannelsOf(ctx, m.Workspace, user)
		if err != nil {
			return err
		}
		got, err := m.To.Store.ChannelsOf(ctx, m.Workspace, user)
		if err == nil && !slices.Equal(got, want) {
			return differs("the channels of %q", user)
		}
		return err
	})
}

func (c channelCopy) copy(ctx context.Context, users map[string]bool) error {
	c.expect("the summary", func(ctx context.Context, from store.Store) (bool, error) {
		got, err := from.Channel(ctx, c.id)
		return maps.EqualFunc(maps.Collect(got.Parts()), maps.Collect(c.summary.Parts()), func(a, b store.Record) bool {
			return proto.Equal(a.(proto.Message), b.(proto.Message))
		}), err
	})
	if err := c.copyMembers(ctx, users); err != nil {
		return err
	}
	if err := c.copyEvents(ctx); err != nil {
		return err
	}
	// Tomorrow is for a server whose clock was ahead.
	today := store.DayOf(c.To.Now().UnixMicro())
	for day := today - 1; day <= today+1; day++ {
		if err := c.copyKeys(ctx, day); err != nil {
			return err
		}
	}
	return nil
}

// part returns the channel's part of the batch.
func (c channelCopy) part() *store.ChannelRows {
	if c.rows.Channels == nil {
		c.rows.Channels = make(map[store.ChannelID]*store.ChannelRows)
	}
	if c.rows.Channels[c.id] == nil {
		c.rows.Channels[c.id] = &store.ChannelRows{Summary: c.summary, Members: make(map[string]*store.Member), Copied: true}
	}
	return c.rows.Channels[c.id]
}

// expect has the batch fail, once it is written, unless the region's store passes a check.
func (c channelCopy) expect(what string, holds func(context.Context, store.Store) (bool, error)) {
	c.part()
	c.checks = append(c.checks, func(ctx context.Context) error {
		ok, err := holds(ctx, c.To.Store)
		if err == nil && !ok {
			return differs("%s of channel %q", what, c.id.ID)
		}
		return err
	})
}

func equal[T proto.Message](a, b []T) bool {
	return slices.EqualFunc(a, b, func(a, b T) bool { return proto.Equal(a, b) })
}

func (c channelCopy) copyMembers(ctx context.Context, users map[string]bool) error {
	for next, more := "", true; more; {
		after, size := next, 0
		members, err := c.From.Members(ctx, c.id, after, pageItems)
		if err != nil {
			return err
		}
		for _, member := range members {
			c.part().Members[member.UserId], users[member.UserId] = member, true
			next, size = member.UserId, size+member.SizeVT()
		}
		c.expect("the members", func(ctx context.Context, from store.Store) (bool, error) {
			got, err := from.Members(ctx, c.id, after, pageItems)
			return equal(got, members), err
		})
		c.report.Members, more = c.report.Members+int64(len(members)), len(members) == pageItems
		if err := c.added(ctx, 1+len(members), size); err != nil {
			return err
		}
	}
	return nil
}

func (c channelCopy) copyEvents(ctx context.Context) error {
	type span struct {
		*store.Bucket
		through uint64
	}
	var spans []span
	for through := c.summary.Head.GetSeq(); through > 0; through = spans[len(spans)-1].FirstSeq - 1 {
		bucket, err := c.From.BucketOf(ctx, c.id, through)
		if err != nil {
			return err
		}
		if bucket == nil {
			return fmt.Errorf("no bucket holds seq %d", through)
		}
		spans = append(spans, span{bucket, through})
	}
	for _, s := range slices.Backward(spans) {
		if err := c.copyBucket(ctx, s.Bucket, s.through); err != nil {
			return err
		}
	}
	return nil
}

func (c channelCopy) copyBucket(ctx context.Context, bucket *store.Bucket, through uint64) error {
	first := bucket.FirstSeq
	c.expect("a bucket", func(ctx context.Context, from store.Store) (bool, error) {
		got, err := from.BucketOf(ctx, c.id, through)
		return proto.Equal(got, bucket), err
	})
	for next := first; next <= through; {
		page := store.Range{From: next, Through: through, Limit: pageItems, MaxBytes: pageBytes}
		events, err := c.From.Events(ctx, c.id, first, page)
		if err != nil {
			return err
		}
		part, size := c.part(), 0
		if next == first && (len(events) == 0 || !events[0].OpensBucket()) {
			// A store lists a bucket when it meets its first event, which is cold or destroyed.
			part.Events = append(part.Events, &store.Event{Seq: first, Ts: bucket.FirstTs, Bucket: first})
			part.Destroyed = append(part.Destroyed, &store.Destruction{Bucket: first, After: first - 1, Through: first})
		}
		part.Events, next = append(part.Events, events...), through+1
		for _, event := range events {
			next, size = event.Seq+1, size+event.SizeVT()
		}
		page.Through = next - 1
		c.expect("the events", func(ctx context.Context, from store.Store) (bool, error) {
			got, err := from.Events(ctx, c.id, first, page)
			return equal(got, events), err
		})
		c.report.HotEvents += int64(len(events))
		if err := c.added(ctx, 1+len(events), size); err != nil {
			return err
		}
	}
	return nil
}

func (c channelCopy) copyKeys(ctx context.Context, day store.Day) error {
	var digests []store.KeyDigest
	if err := c.From.ScanKeys(ctx, c.id, day, func(digest store.KeyDigest) { digests = append(digests, digest) }); err != nil || digests == nil {
		return err
	}
	for _, digest := range digests {
		keyed, err := c.From.FindKey(ctx, c.id, day, digest)
		if err != nil {
			return err
		}
		part := c.part()
		part.Keys = append(part.Keys, store.KeyRow{Day: day, Digest: digest, Event: &store.Event{Seq: keyed.Seq, Ts: keyed.Ts}})
		if err := c.added(ctx, 1, len(digest)); err != nil {
			return err
		}
	}
	c.expect("the idempotency keys", func(ctx context.Context, from store.Store) (bool, error) {
		got := make(map[store.KeyDigest]bool)
		err := from.ScanKeys(ctx, c.id, day, func(digest store.KeyDigest) { got[digest] = true })
		return !slices.ContainsFunc(digests, func(digest store.KeyDigest) bool { return !got[digest] }), err
	})
	return nil
}

// copyRows copies all that the rules keep beside the logs, whatever its kind.
func (m *move) copyRows(ctx context.Context) error {
	var done int64
	return m.From.EachPartition(func(partition store.Partition) error {
		place, err := partition.Resharder(m.Workspace, m.To.Shards)
		if place == nil {
			return err
		}
		m.Progress(protocol.Progress{Stage: "rows", Done: done})
		return history.EachRow(ctx, m.From, partition, func(row *store.Entry) error {
			if key, goes := place(row.Name); goes {
				done++
				return m.addRow(ctx, key, row.Value)
			}
			return nil
		})
	})
}
