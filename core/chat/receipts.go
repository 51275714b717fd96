package chat

import (
	"context"
	"errors"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/protocol"
)

// MoveCursor raises one of the caller's cursors, and returns where it stands.
func (s *Service) MoveCursor(ctx context.Context, c channel.Caller, channelID string, receipt *protocol.ReceiptRequest) (*protocol.Receipt, error) {
	if err := receipt.Validate(); err != nil {
		return nil, err
	}
	move := &channel.MoveCursor{Caller: c, Request: *receipt}
	result, err := s.do(ctx, c, channelID, move)
	if errors.Is(err, channel.ErrNeedsEvent) {
		result, err = s.moveToEarlierEvent(ctx, channelID, move)
	}
	return &protocol.Receipt{ChannelID: channelID, Seq: result.Seq, Status: receipt.Status, UserID: c.User}, err
}

func (s *Service) moveToEarlierEvent(ctx context.Context, channelID string, move *channel.MoveCursor) (channel.Result, error) {
	view, err := s.view(ctx, move.Caller, channelID, false)
	if err != nil {
		return channel.Result{}, err
	}
	if move.At, err = s.history().Event(ctx, view, move.Request.Seq); err != nil {
		return channel.Result{}, err
	}
	return s.do(ctx, move.Caller, channelID, move)
}
