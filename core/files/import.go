package files

import (
	"context"
	"io"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Import stores a file for a message that is about to be imported into a channel of this
// region. It leaves the uploader's allowance as it was. If the message never comes, the file
// goes as any unsent one does.
func (s *Service) Import(ctx context.Context, uploader channel.Caller, to store.ChannelID, name string, content io.Reader) (*protocol.File, error) {
	uploaded, err := s.Upload(ctx, uploader, name, unknownSize, content)
	if err == nil {
		_, err = s.claim(ctx, uploader, to, []string{uploaded.ID})
	}
	if err == nil {
		err = s.release(ctx, ref{to.Workspace, uploaded.ID}, uploader.User)
	}
	return uploaded, err
}
