package socket

import "github.com/dunlin-im/dunlin/protocol"

// command handles the frames that change a message.
func (s *session) command(_ protocol.FrameType, in inbound) error { return unknownFrame(in.frame) }
