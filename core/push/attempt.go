package push

import (
	"context"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/push/provider"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// parallelReads bounds what push asks of chat at once, however much waits.
	parallelReads = 32
	readTimeout   = 20 * time.Second
	// sendTimeout is above the 10 s that FCM asks for.
	sendTimeout = 15 * time.Second
	// overloadPause is how often an attempt that stands back for chat looks again.
	overloadPause = 250 * time.Millisecond
)

// attempt does a job once, if it is still to be done. Planning raises its After.
func (s *Service) attempt(ctx context.Context, to destination, j *job) provider.Result {
	target, push, err := s.prepare(ctx, to, j)
	if err != nil {
		if ctx.Err() == nil {
			s.complain("cannot prepare a push", "workspace", to.Workspace, "error", err)
		}
		return provider.Result{Outcome: provider.Retry, Wait: storeRetry, Alone: true}
	}
	if push == nil {
		return provider.Result{}
	}
	sending, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	result := s.providers[target.Provider].Send(sending, target.PushAddress, *push)
	s.metrics.attempts[target.Provider].Count(outcomeNames[result.Outcome])
	switch {
	case result.Outcome == provider.Sent, ctx.Err() != nil:
	case result.Outcome == provider.Gone:
		if err := s.dropGone(sending, to.ID, target, result.GoneAt); err != nil {
			s.complain("cannot drop a device that its provider rejects", "workspace", to.Workspace, "error", err)
		} else {
			s.Logger.Info("dropped a device that its provider rejects", "provider", target.Provider, "reason", result.Reason, "workspace", to.Workspace, "user", to.User)
		}
	default:
		s.complain("a push was not taken", "provider", target.Provider, "reason", result.Reason, "retry", result.Outcome == provider.Retry, "workspace", to.Workspace, "user", to.User)
	}
	return result
}

// prepare returns what to send and where, or no push if nothing is to be sent.
func (s *Service) prepare(ctx context.Context, to destination, j *job) (target device, _ *protocol.Push, _ error) {
	for s.Chat.Load.Sheds(overload.Presence) {
		if retry.Sleep(ctx, overloadPause, nil); ctx.Err() != nil {
			return target, nil, ctx.Err()
		}
	}
	select {
	case s.reading <- struct{}{}:
		defer func() { <-s.reading }()
	case <-ctx.Done():
		return target, nil, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if to.User == "" {
		events := []job{*j}
		err := s.plan(ctx, to.Workspace, events)
		j.After = events[0].After
		return target, nil, err
	}
	_, message, err := s.owed(ctx, to.ID, *j)
	if message == nil {
		return target, nil, err
	}
	if _, found, err := s.target(ctx, to, message); !found || s.online(ctx, to.Workspace, to.User)[to.User] {
		return target, nil, err
	}
	extras, err := s.gather(ctx, to.ID, *j, message)
	if err != nil {
		return target, nil, err
	}
	// That can be slow, so what must not be out of date is read again after it.
	target, found, err := s.target(ctx, to, message)
	if !found {
		return target, nil, err
	}
	view, message, err := s.owed(ctx, to.ID, *j)
	if message == nil {
		return target, nil, err
	}
	showText := !target.HideText && s.Workspaces.Cached(to.Workspace).Settings().PushShowsText
	return target, extras.compose(view, message, showText), nil
}

// target returns a destination's registration, if it stands and may be sent a message.
func (s *Service) target(ctx context.Context, to destination, message *store.Event) (_ device, found bool, _ error) {
	devices, err := s.devicesOf(ctx, to.ID)
	i := slices.IndexFunc(devices, func(d device) bool { return d.route() == to.route })
	if i < 0 || s.providers[devices[i].Provider] == nil {
		return device{}, false, err
	}
	person, err := s.People.Get(ctx, to.ID)
	if err != nil || person.Refusal(devices[i].bearer(to.ID)) != nil {
		return device{}, false, err
	}
	blocks, err := person.Blocks(message.UserId)
	return devices[i], !blocks && err == nil, err
}

// owed returns a job's message as it now stands, if the user is a member who can see it,
// is called by it, has not read it and has not muted its channel. Otherwise it returns nil.
func (s *Service) owed(ctx context.Context, user people.ID, j job) (*channel.View, *store.Event, error) {
	member := channel.System(user.Workspace)
	member.User, member.Role = user.User, protocol.RoleMember
	view, err := s.Chat.View(ctx, member, j.ChannelID)
	if protocol.HasCode(err, protocol.CodeNotAMember) {
		return nil, nil, nil
	}
	if err != nil || view.Member == nil || j.Seq < view.Member.JoinedSeq || !view.Shows(member, j.Seq) || channel.Muted(view.Member.Preferences, s.now()) {
		return nil, nil, err
	}
	message, err := s.current(ctx, view, j.Seq)
	if message == nil || (message.ExpiresTs != 0 && protocol.TS(message.ExpiresTs) <= s.now()) {
		return nil, nil, err
	}
	if !channel.KindOf(view.Info).SharesReceipts() && !callsChannel(message) && !slices.Contains(message.UserIds, user.User) {
		return nil, nil, nil
	}
	if read, err := s.readThrough(ctx, view, message); err != nil || read >= j.Seq {
		return nil, nil, err
	}
	return view, message, nil
}

// readThrough returns the member's cursor that covers a message: the thread's for a reply.
func (s *Service) readThrough(ctx context.Context, view *channel.View, message *store.Event) (uint64, error) {
	if message.ThreadSeq == 0 {
		return view.Member.ReadSeq, nil
	}
	row := view.ID.Follows(view.Member.UserId).Numbered(message.ThreadSeq)
	rows, err := s.Chat.History(view).Rows(ctx, row)
	if err != nil {
		return 0, err
	}
	follow, err := store.Decode[store.Follow](rows[row])
	return follow.GetReadSeq(), err
}

// current returns a message that has not expired with its current content, or nil if it
// has been deleted.
func (s *Service) current(ctx context.Context, view *channel.View, seq uint64) (*store.Event, error) {
	posted, err := s.Chat.History(view).EventsAt(ctx, []uint64{seq})
	if err != nil || len(posted) == 0 {
		return nil, err
	}
	overlays, err := s.Chat.History(view).Overlays(ctx, []uint64{seq})
	if err != nil || overlays[seq].GetDeleted() {
		return nil, err
	}
	return channel.Current(posted[0], overlays[seq]), nil
}
