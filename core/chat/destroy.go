package chat

import (
	"context"
	"errors"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// These bound one step of destruction. Many run at once, and each may travel between nodes.
const destroyEvents, destroyBytes = 1000, 1 << 20

// PolicyOf returns a workspace's policy as far as this node knows.
func (s *Service) PolicyOf(ctx context.Context, workspace string) (*policy.Policy, error) {
	if s.Policy == nil {
		return nil, nil
	}
	return s.Policy(ctx, workspace)
}

// doChore takes the next step of destruction in a channel, and reports whether there was one.
func (s *Service) doChore(ctx context.Context, view *channel.View, hurry bool) (sweeping channel.Sweeping, done bool, err error) {
	sweeping = channel.Sweeping{ID: view.ID, Summary: view.Summary, Now: s.now(), Hurry: hurry}
	if sweeping.Policy, err = s.PolicyOf(ctx, view.ID.Workspace); err != nil {
		return sweeping, false, err
	}
	chore, period := sweeping.Next()
	h, command := s.History(view), &channel.Destroy{Caller: channel.System(view.ID.Workspace), Chore: chore, Hurry: hurry}
	var events []*store.Event
	switch chore {
	case channel.NoChore:
		return sweeping, false, nil
	case channel.ChoreClear:
		err = s.clearCopies(ctx, view)
		return sweeping, err == nil, err
	case channel.ChorePass:
		events, err = nextToPass(ctx, h, period)
	case channel.ChoreReview:
		command.Reviewed = view.Marks.Reviewed
		command.Spared, events, err = nextToReview(ctx, h)
	case channel.ChoreReopen, channel.ChoreSettle:
	}
	if err == nil && len(events) > 0 {
		if done, err = s.scrubLaterEdits(ctx, sweeping, h, events); !done && err == nil {
			command.Batch, err = s.batchOf(ctx, h, events)
		}
	}
	if err == nil && !done {
		command.Custody, err = h.Custody(ctx, sweeping.Policy)
	}
	if err == nil && !done {
		_, err = s.Do(ctx, view.ID.ID, command)
	}
	return sweeping, err == nil, s.unlessOvertaken(ctx, view, err)
}

// unlessOvertaken explains a failure to read events that another sweep has destroyed meanwhile.
func (s *Service) unlessOvertaken(ctx context.Context, view *channel.View, err error) error {
	if err == nil || protocol.HasCode(err, protocol.CodeOutOfOrder) {
		return err
	}
	now, viewErr := s.SystemView(ctx, view.ID)
	if viewErr == nil && view.SweptBy(now) {
		return channel.Overtaken()
	}
	return err
}

// DestroyCopies removes what is doomed from each of the Copies, even if one fails.
func (s *Service) DestroyCopies(ctx context.Context, id store.ChannelID, doomed *store.Doomed) (err error) {
	for _, copies := range s.Copies {
		err = errors.Join(err, copies.Destroy(ctx, id, doomed))
	}
	return err
}

func (s *Service) clearCopies(ctx context.Context, view *channel.View) error {
	err := s.DestroyCopies(ctx, view.ID, view.Marks.Doomed)
	if err == nil {
		_, err = s.Do(ctx, view.ID.ID, &channel.Destroy{Caller: channel.System(view.ID.Workspace), Chore: channel.ChoreClear, Cleared: view.Marks.Doomed})
	}
	return err
}

func nextToPass(ctx context.Context, h history.Reader, period *store.Period) ([]*store.Event, error) {
	_, through, err := h.PieceOf(ctx, period.Destroyed+1)
	if err != nil {
		return nil, err
	}
	return h.Read(ctx, &store.Range{From: period.Destroyed + 1, Through: min(through, period.Ripe), Limit: destroyEvents, MaxBytes: destroyBytes})
}

func nextToReview(ctx context.Context, h history.Reader) (row uint64, _ []*store.Event, _ error) {
	row, seqs, err := h.SparedAfter(ctx, h.View.Marks.Reviewed)
	if row == 0 {
		return 0, nil, err
	}
	_, through, err := h.PieceOf(ctx, seqs[0])
	if err != nil {
		return 0, nil, err
	}
	events, err := h.EventsAt(ctx, slices.DeleteFunc(seqs, func(seq uint64) bool { return seq > through }))
	return row, events, err
}

// batchOf returns the first of events that lie in one place, and if that is a cold file,
// has it written again.
func (s *Service) batchOf(ctx context.Context, h history.Reader, events []*store.Event) (channel.Batch, error) {
	segment, through, err := h.PieceOf(ctx, events[0].Seq)
	batch := channel.Batch{Basis: h.View.Marks.GetBasis(), Segment: segment.GetThrough(), File: segment.GetFile().GetKey()}
	for i, bytes := 0, 0; i < min(len(events), destroyEvents) && events[i].Seq <= through && bytes < destroyBytes; i++ {
		batch.Events, bytes = events[:i+1], bytes+events[i].Weight()
	}
	if segment != nil {
		err = store.Set(ctx, s.Backend.RegistryIn(h.View.Region), store.StaleFileName(h.View.ID.Workspace, batch.File), []byte{store.FormatVersion})
	}
	return batch, err
}

// Scrub erases the first of some events that lie in one place, and returns how many. They
// ascend, were read through the view, and are allowed by p; see [channel.Scrub].
func (s *Service) Scrub(ctx context.Context, view *channel.View, p *policy.Policy, cause policy.Cause, events []*store.Event) (count int, err error) {
	h, command := s.History(view), &channel.Scrub{Caller: channel.System(view.ID.Workspace), Cause: cause}
	if command.Batch, err = s.batchOf(ctx, h, events); err != nil {
		return 0, err
	}
	if command.Custody, err = h.Custody(ctx, p); err != nil {
		return 0, err
	}
	if _, err = s.Do(ctx, view.ID.ID, command); err != nil {
		return 0, err
	}
	return len(command.Batch.Events), nil
}

// scrubLaterEdits erases some edits of messages that are about to be destroyed, which
// would otherwise keep their text until they expired themselves. It reports whether it did.
func (s *Service) scrubLaterEdits(ctx context.Context, sweeping channel.Sweeping, h history.Reader, events []*store.Event) (bool, error) {
	edits, err := laterEdits(ctx, h, events)
	if len(edits) == 0 {
		return false, err
	}
	judge, err := s.Judge(ctx, h.View, sweeping.Policy)
	if err != nil {
		return false, err
	}
	allowed := func(event *store.Event) bool {
		return judge.Decide(channel.SubjectOf(sweeping.Summary, event)).Allows(sweeping.Now)
	}
	going := make(map[uint64]bool)
	for _, event := range events {
		going[event.Seq] = allowed(event)
	}
	if edits = slices.DeleteFunc(edits, func(edit *store.Event) bool { return !going[edit.TargetSeq] || !allowed(edit) }); len(edits) == 0 {
		return false, nil
	}
	_, err = s.Scrub(ctx, h.View, sweeping.Policy, policy.Expired, store.SortEvents(edits))
	return err == nil, err
}

// laterEdits returns the edits of some events that are not yet erased, nor about to be destroyed.
func laterEdits(ctx context.Context, h history.Reader, events []*store.Event) (edits []*store.Event, _ error) {
	var seqs []uint64
	for _, event := range events {
		if event.IsPost() {
			seqs = append(seqs, event.Seq)
		}
	}
	overlays, err := h.Overlays(ctx, seqs)
	seqs = nil
	for _, overlay := range overlays {
		seqs = append(seqs, overlay.LastEdit)
	}
	for err == nil {
		seqs = slices.DeleteFunc(seqs, func(seq uint64) bool { return seq <= h.View.Marks.PeriodOf(seq).GetRipe() })
		if len(seqs) == 0 {
			return edits, nil
		}
		slices.Sort(seqs)
		events, err = h.EventsAt(ctx, seqs)
		for i, edit := range events {
			if seqs[i] = edit.Previous; !edit.Erased {
				edits = append(edits, edit)
			}
		}
	}
	return nil, err
}
