package chat

import (
	"context"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/protocol"
)

// MoveCursor raises one of the caller's cursors, and returns where it stands.
func (s *Service) MoveCursor(ctx context.Context, c channel.Caller, channelID string, receipt *protocol.ReceiptRequest) (*protocol.Receipt, error) {
	if err := receipt.Validate(); err != nil {
		return nil, err
	}
	result, err := s.Do(ctx, channelID, &channel.MoveCursor{Caller: c, Request: *receipt})
	return &protocol.Receipt{ChannelID: channelID, Seq: result.Seq, Status: receipt.Status, UserID: c.User}, err
}
