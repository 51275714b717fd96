package chat

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/fanout"
	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// maxScreening bounds the commands that are being screened, or wait behind one that is.
	maxScreening = 8192
	// screenTimeout bounds the screening of one.
	screenTimeout = 15 * time.Second
)

// Draft is a message on its way in, or the content that an edit would give one.
type Draft struct {
	ChannelID, Author string
	// Editing is the ts of the message that is being edited, or zero.
	Editing, ThreadTS protocol.TS
	IdempotencyKey    string
	// A screen may replace the text, blocks and metadata.
	Text     string
	Blocks   []protocol.RawJSON
	Metadata protocol.RawJSON
	// FileIDs are those that a send names, for which a screen must fill in Files. An
	// edit has only Files, and cannot change them.
	FileIDs []string
	Files   []protocol.File
}

// Screen is a step that a send or an edit passes before it is queued. The channel's
// rules come afterwards, and may still refuse it. A retry passes it again, but if the
// first try was stored, gets that outcome even if it is refused.
type Screen interface {
	// Applies reports, without waiting, whether there is anything to do for a draft
	// that names these files.
	Applies(workspace string, fileIDs []string) bool
	// Screen may change the draft, or refuse it. The caller can read view's channel.
	Screen(ctx context.Context, c channel.Caller, view *channel.View, draft *Draft) error
}

func (s *Service) needsScreening(workspace string, fileIDs []string) bool {
	return len(fileIDs) > 0 || slices.ContainsFunc(s.Screens, func(screen Screen) bool { return screen.Applies(workspace, nil) })
}

func (s *Service) screen(ctx context.Context, c channel.Caller, view *channel.View, draft *Draft) error {
	for _, screen := range s.Screens {
		if screen.Applies(c.Workspace, draft.FileIDs) {
			if err := screen.Screen(ctx, c, view, draft); err != nil {
				return err
			}
		}
	}
	return nil
}

// lanes keeps one user's commands to one channel in order while some are screened.
// Overflow: a command past maxScreening is refused.
type lanes struct {
	waiting atomic.Int64 // changed only with mu held

	mu sync.Mutex
	// last is closed once the latest command of its lane has been submitted or refused.
	last map[lane]chan struct{}
}

type lane struct {
	channel store.ChannelID
	user    string
}

// join returns what to wait for, if anything, and what to call afterwards. If nothing is
// ahead of a command that is ready, leave is nil and it need not join.
func (l *lanes) join(key lane, ready bool) (ahead <-chan struct{}, leave func(), err error) {
	if ready && l.waiting.Load() == 0 {
		return nil, nil, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if ahead = l.last[key]; ready && ahead == nil {
		return nil, nil, nil
	}
	if l.waiting.Load() >= maxScreening {
		return nil, nil, overload.Refusal()
	}
	if l.last == nil {
		l.last = make(map[lane]chan struct{})
	}
	own := make(chan struct{})
	l.last[key] = own
	l.waiting.Add(1)
	return ahead, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if close(own); l.last[key] == own {
			delete(l.last, key)
		}
		l.waiting.Add(-1)
	}, nil
}

// enqueue submits a command behind its caller's earlier ones, without blocking, once
// prepare has finished with it if that is not nil.
func (s *Service) enqueue(channelID string, command channel.Command, replier shard.Replier, prepare func(context.Context) error) error {
	caller := command.Origin()
	id := store.ChannelID{Workspace: caller.Workspace, ID: channelID}
	ahead, leave, err := s.lanes.join(lane{id, caller.User}, prepare == nil)
	if err != nil {
		return err
	}
	if leave == nil {
		return s.submit(id, command, replier)
	}
	s.submitInTurn(id, command, replier, prepare, ahead, leave)
	return nil
}

func (s *Service) submitInTurn(id store.ChannelID, command channel.Command, replier shard.Replier, prepare func(context.Context) error, ahead <-chan struct{}, leave func()) {
	cost := (&shard.Request{Command: command}).Cost()
	if s.Load.Sheds(overload.Commands) {
		prepare = func(context.Context) error { return overload.Refusal() }
	}
	s.Load.Add(cost)
	s.Go(func(ctx context.Context) {
		defer leave()
		ctx, cancel := context.WithTimeout(ctx, screenTimeout)
		defer cancel()
		var err error
		if prepare != nil {
			err = prepare(ctx)
		}
		if ahead != nil {
			<-ahead
		}
		if s.Load.Add(-cost); err != nil && command.Keys().Own != "" {
			command, err = &channel.Recall{Caller: *command.Origin(), Key: command.Keys(), Refusal: s.Refusal(err)}, nil
		}
		if err == nil {
			err = s.submit(id, command, replier)
		}
		if err != nil {
			var out fanout.Batch
			replier.Reply(&out, channel.Result{}, s.Refusal(err))
			out.Flush()
		}
	})
}
