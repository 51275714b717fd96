package clients

import (
	"context"
	"errors"
	"sync"

	"github.com/dunlin-im/dunlin/bench/chaos/history"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
	"github.com/dunlin-im/dunlin/protocol"
)

var errClosed = errors.New("the socket closed")

// socket is one connection of a device.
type socket struct {
	*device
	conn   *wire.Conn
	closed chan struct{}

	calls   sync.Mutex // guards the fields below
	lastID  int64
	waiting map[int64]chan []byte
}

// call sends the frame that build makes, and decodes its answer.
func (s *socket) call(ctx context.Context, build func(id *int64) any, answer any) error {
	answered := make(chan []byte, 1)
	s.calls.Lock()
	s.lastID++
	id := s.lastID
	s.waiting[id] = answered
	s.calls.Unlock()
	if err := s.conn.Send(build(&id)); err != nil {
		return err
	}
	select {
	case frame := <-answered:
		if protocol.TypeOf(frame) != protocol.TypeError {
			return protocol.Unmarshal(frame, answer)
		}
		var refusal protocol.ErrorFrame
		if err := protocol.Unmarshal(frame, &refusal); err != nil {
			return err
		}
		return &refusal.Error
	case <-s.closed:
		return errClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// answer hands a frame to the call that has its id. Around a failover it can come twice.
func (s *socket) answer(id int64, frame []byte) {
	s.calls.Lock()
	defer s.calls.Unlock()
	if answered := s.waiting[id]; answered != nil {
		answered <- frame
		delete(s.waiting, id)
	}
}

func (s *socket) send(ctx context.Context, call history.Call, body protocol.SendRequest) (sent protocol.Sent, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	call.User, call.Edge, call.Began = s.user, s.edge.Name+" socket", s.record.Now()
	err := s.call(ctx, func(id *int64) any {
		return &protocol.SendFrame{Header: protocol.Header{Type: protocol.TypeSend, ID: id}, SendRequest: body}
	}, &sent)
	noteSent(&call, &sent)
	s.finish(&call, err)
	return sent, err
}

// sync asks for every page, and fails if they leave anything out.
func (s *socket) sync(ctx context.Context) (err error) {
	call := history.Call{Op: history.Other, Text: "sync", User: s.user, Edge: s.edge.Name, Began: s.record.Now(), Heads: s.cursorsNow()}
	defer func() { s.finish(&call, err) }()
	for frame := (protocol.SyncFrame{Cursors: call.Heads}); ; frame = (protocol.SyncFrame{More: true}) {
		var page protocol.SyncedFrame
		err := s.call(ctx, func(id *int64) any {
			frame.Header = protocol.Header{Type: protocol.TypeSync, ID: id}
			return &frame
		}, &page)
		if err == nil && len(page.MissingRegions)+len(page.FailedChannels) > 0 {
			err = errors.New("a region or a cold file did not answer")
		}
		if err != nil || !page.HasMore {
			return err
		}
	}
}
