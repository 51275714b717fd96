package export

import (
	"context"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/tiering/export/record"
)

// channelExport takes j.at.Seq through one channel's log, accounting for each event.
type channelExport struct {
	*job
	id  string
	log channelLog
	// info and head are as they were at the start, and point is the last seq that can be exported.
	info     *store.Info
	head     *store.Head
	point    uint64
	coverage policy.Coverage
	// conversation is nil until an event is exported.
	conversation *record.Conversation
}

func (j *job) exportChannel(ctx context.Context, view *channel.View) error {
	c := &channelExport{job: j, id: view.ID.ID, log: channelLog{j.Region.Chat, view}, info: view.Info, head: view.Head}
	spans, err := c.plan(ctx)
	if err != nil {
		return err
	}
	if c.AccessRequest {
		c.coverage.Spans = nil
	}
	for _, s := range spans {
		for c.account(s.from-1, protocol.FateOutsideScope, ""); c.at.Seq <= s.through; {
			if err := c.exportNext(ctx, s.through); err != nil {
				return err
			}
			if c.at.Seq > c.head.Seq {
				break
			}
			if err := c.step(ctx); err != nil {
				return err
			}
		}
	}
	c.account(c.point, protocol.FateOutsideScope, "")
	c.account(c.head.Seq, protocol.FateAfterPoint, "")
	return c.step(ctx)
}

// account gives one fate to the events through a seq that have none yet.
func (c *channelExport) account(through uint64, fate protocol.Fate, detail string) {
	if through >= c.at.Seq {
		c.openPart().account(c.id, c.head.Seq, protocol.SeqRange{From: c.at.Seq, Through: through, Fate: fate, Detail: detail})
		c.at.Seq = through + 1
	}
}

// exportNext accounts for at least one event, and none beyond through.
func (c *channelExport) exportNext(ctx context.Context, through uint64) error {
	p := c.openPart()
	limit := int(min(batchEvents, max(1, c.Limits.Events-p.manifest.Counts.Events)))
	events, end, err := c.log.next(ctx, span{c.at.Seq, through}, limit)
	if isUnreadable(err) {
		// The fault may lie in a later piece of the log than the first.
		through = min(through, c.endOfPiece(ctx))
		events, end, err = c.log.next(ctx, span{c.at.Seq, through}, limit)
	}
	if isUnreadable(err) {
		c.account(through, protocol.FateUnreadable, c.explain(err))
		return nil
	}
	if err != nil {
		return err
	}
	rows, err := c.rowsOf(ctx, slices.DeleteFunc(slices.Clone(events), func(e *store.Event) bool { return c.fateOf(e) != protocol.FateExported }))
	taken := 0
	for i := 0; i < len(events) && err == nil; i++ {
		event, fate := events[i], c.fateOf(events[i])
		c.account(event.Seq-1, protocol.FateExpired, "")
		if c.account(event.Seq, fate, ""); fate != protocol.FateExported {
			continue
		}
		if taken++; event.IsPost() {
			p.manifest.Counts.Messages++
		}
		if err = c.copyAttachments(ctx, &rows[taken-1]); len(event.Files) > 0 && p.reaches(c.Limits) {
			end = event.Seq + 1
			break
		}
	}
	if err != nil {
		return err
	}
	c.account(end-1, protocol.FateExpired, "")
	return c.write(ctx, rows[:taken])
}

// endOfPiece returns the end of the cold segment that has the next event, or of a batch.
func (c *channelExport) endOfPiece(ctx context.Context) uint64 {
	if segment, through, _ := c.Region.Chat.History(c.log.view).PieceOf(ctx, c.at.Seq); segment != nil {
		return through
	}
	return c.at.Seq + batchEvents - 1
}

// explain logs why something is unreadable, and returns what the manifest may say of that.
func (c *channelExport) explain(err error) string {
	c.Region.Logger.Error("an export cannot read", "workspace", c.lease.Workspace, "export", c.lease.ID, "channel", c.id, "error", err)
	return protocol.AsError(err).Detail
}

func (c *channelExport) fateOf(event *store.Event) protocol.Fate {
	covered := c.coverage.Covers(event) || (c.AccessRequest && c.coverage.Dates.Holds(event.Ts) && c.movesSubject(event))
	switch {
	case event.Ts > int64(c.AsOf):
		return protocol.FateAfterPoint
	case event.Erased && (covered || c.coverage.Dates.Holds(event.Ts)):
		return protocol.FateErased
	case covered:
		return protocol.FateExported
	}
	return protocol.FateOutsideScope
}

// movesSubject reports whether an event changed the membership of an access request's user.
func (c *channelExport) movesSubject(event *store.Event) bool {
	return channel.Subject(event) == 0 && slices.Contains(event.UserIds, c.Users[0])
}

func (c *channelExport) write(ctx context.Context, rows []record.Event) (err error) {
	if len(rows) == 0 {
		return nil
	}
	if c.conversation == nil {
		if c.conversation, err = c.describe(ctx); err != nil {
			return err
		}
	}
	if p := c.part; p.channel != c.id {
		begun := *c.conversation
		if begun.Continued, c.at.Begun, p.channel = c.at.Begun, true, c.id; !begun.Continued {
			p.manifest.Counts.Channels++
		}
		if err := p.writer.Begin(ctx, &begun); err != nil {
			return err
		}
	}
	return c.part.writer.Write(ctx, rows)
}
