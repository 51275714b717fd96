package socket

import (
	"context"
	"sync"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/fanout"
	"github.com/dunlin-im/dunlin/protocol"
)

// maxQueuedSyncs is above one only to forgive a client that does not wait.
const maxQueuedSyncs = 3

// syncQueue makes a session's syncs run one at a time, in order.
// Overflow: a sync past maxQueuedSyncs is refused.
type syncQueue struct {
	mu     sync.Mutex   // guards frames
	frames []queuedSync // the first is being served

	unfinished *chat.Sync // has pages left; owned by whoever serves the first frame
}

type queuedSync struct {
	*protocol.SyncFrame
	settled func()
}

func (s *session) sync(in inbound) error {
	request := queuedSync{new(protocol.SyncFrame), in.settled}
	if err := protocol.UnmarshalRequest(in.frame, request.SyncFrame); err != nil {
		return err
	}
	s.syncs.mu.Lock()
	defer s.syncs.mu.Unlock()
	if len(s.syncs.frames) == maxQueuedSyncs {
		return protocol.Errorf(protocol.CodeOverloaded, "send one sync at a time, after the last is answered")
	}
	if s.syncs.frames = append(s.syncs.frames, request); len(s.syncs.frames) == 1 {
		s.serveSync(request)
	}
	return nil
}

func (s *session) serveSync(request queuedSync) {
	s.Go(func(ctx context.Context) {
		if page, err := s.syncPage(ctx, request.SyncFrame); err != nil {
			s.refuse(request.ID, err)
		} else {
			fanout.Send(s.address, page)
		}
		request.settled()
		s.syncs.mu.Lock()
		defer s.syncs.mu.Unlock()
		if s.syncs.frames = s.syncs.frames[1:]; len(s.syncs.frames) > 0 {
			s.serveSync(s.syncs.frames[0])
		} else {
			s.syncs.frames = nil
		}
	})
}

func (s *session) syncPage(ctx context.Context, request *protocol.SyncFrame) ([]byte, error) {
	done, err := s.Limiter.StartRead(ctx, s.identity.Workspace)
	if err != nil {
		return nil, err
	}
	defer done()
	progress := s.syncs.unfinished
	if !request.More {
		s.syncs.unfinished = nil
		started, err := s.Chat.StartSync(ctx, s.caller(), request)
		if err != nil {
			return nil, err
		}
		progress = &started
	} else if progress == nil {
		return nil, protocol.Errorf(protocol.CodeInvalidArgument, "more was asked for, but no sync on this connection has pages left")
	}
	page, rest, err := s.Chat.NextPage(ctx, s.caller(), *progress, request.ID)
	if err != nil {
		return nil, err
	}
	if s.syncs.unfinished = &rest; rest.Done() {
		s.syncs.unfinished = nil
	}
	return page, nil
}
