package files

import (
	"context"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/protocol"
)

// inMessage reports whether a file's claim led to a message, hidden or not.
func (s *Service) inMessage(ctx context.Context, f *file) (bool, error) {
	if f.Sent || !f.claimed() {
		return f.Sent, nil
	}
	return s.Messages.HasFile(ctx, f.channel(), f.id)
}

// readable is the one rule for who may have a file: whoever sees its message now, or
// its uploader while there is none.
func (s *Service) readable(ctx context.Context, c channel.Caller, id string) (*file, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	r, err := parseRef(c.Workspace, id)
	if err != nil {
		return nil, err
	}
	f, err := s.load(ctx, r)
	if err != nil {
		return nil, err
	}
	// This comes first so that a message stored meanwhile cannot hide the file from its sender.
	if f.Finished && f.Uploader == c.User {
		if sent, err := s.inMessage(ctx, f); !sent || err != nil {
			return f, err
		}
	}
	if f.claimed() {
		// A refusal that named the channel would say where the file is.
		err := s.Messages.CheckFile(ctx, c, f.Claim, id)
		if !protocol.HasCode(err, protocol.CodeNotFound) && !protocol.HasCode(err, protocol.CodeNotAMember) {
			return f, err
		}
	}
	return nil, NotFound(id)
}

// Details describes a file that the caller may have.
func (s *Service) Details(ctx context.Context, c channel.Caller, id string) (*protocol.File, error) {
	f, err := s.readable(ctx, c, id)
	if err != nil {
		return nil, err
	}
	return &f.File, nil
}
