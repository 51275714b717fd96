package chat

import (
	"context"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/protocol"
)

// StartSend queues a message without blocking, behind the caller's earlier ones.
// Unless it returns an error, replier is told the outcome.
func (s *Service) StartSend(c channel.Caller, send *protocol.SendRequest, replier shard.Replier) error {
	if err := send.Validate(); err != nil {
		return err
	}
	return s.Backend.Submit(request(c, send.ChannelID, &channel.Post{Caller: c, Request: send}, replier))
}

// Send stores a message.
func (s *Service) Send(ctx context.Context, c channel.Caller, send *protocol.SendRequest) (*protocol.Sent, error) {
	waiter := shard.NewWaiter()
	if err := s.StartSend(c, send, waiter); err != nil {
		return nil, err
	}
	result, err := waiter.Wait(ctx)
	return &protocol.Sent{ChannelID: send.ChannelID, Seq: result.Seq, TS: result.TS}, err
}
