package files

import (
	"context"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const discardCall = "files.discard"

type discardRequest struct{ Workspace, User, ID string }

// Discard deletes an upload of the caller's that no send has or may yet have.
func (s *Service) Discard(ctx context.Context, c channel.Caller, id string) error {
	region, err := s.regionOf(ctx, ref{c.Workspace, id})
	if err != nil {
		return err
	}
	body, err := encode(discardRequest{c.Workspace, c.User, id})
	if err == nil {
		_, err = s.Peers.InRegion(ctx, region, discardCall, body)
	}
	return err
}

func (s *Service) serveDiscard(ctx context.Context, body []byte) ([]byte, error) {
	request, err := decode[discardRequest](body)
	if err != nil {
		return nil, err
	}
	r, err := s.localRef(ctx, request.Workspace, request.ID)
	if err != nil {
		return nil, err
	}
	f, err := s.own(ctx, r, request.User)
	for removed := false; err == nil && !removed; {
		if f.claimed() {
			_, err = s.checkClaim(ctx, f, "")
		}
		if err == nil {
			removed, err = s.remove(ctx, f)
		}
	}
	return nil, err
}

// Destroy implements [chat.Copies]. It runs on the channel's owner, and so in its region.
func (s *Service) Destroy(ctx context.Context, id store.ChannelID, doomed *store.Doomed) error {
	return each(len(doomed.FileIds), func(i int) error { return s.destroy(ctx, id, doomed.FileIds[i]) })
}

// destroy deletes a file and its thumbnail, unless they are another channel's.
func (s *Service) destroy(ctx context.Context, id store.ChannelID, fileID string) error {
	r, err := s.localRef(ctx, id.Workspace, fileID)
	if protocol.HasCode(err, protocol.CodeNotFound) {
		return nil // imported history can name files that were never here
	}
	if err != nil {
		return err
	}
	f, err := s.load(ctx, r)
	for removed := false; err == nil && !removed && (!f.exists() || f.Claim == id.ID); {
		removed, err = s.remove(ctx, f)
	}
	return err
}
