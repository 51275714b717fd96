package files

import (
	"context"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// sendLifetime is far longer than a send can wait in a queue. A claim that is older and
// has no message is that of a send that failed.
const sendLifetime = time.Minute

// claim gives a send's files to its channel alone, and describes them. The channel sees
// to it that only one message has each, and that a repeat gets the first answer.
func (s *Service) claim(ctx context.Context, c channel.Caller, to store.ChannelID, ids []string) ([]protocol.File, error) {
	region, err := s.Peers.RegionOf(ctx, to)
	if err != nil {
		return nil, err
	}
	// All are checked before any is claimed, so that one bad id ties up no others.
	found, stored := make([]*file, len(ids)), make([]bool, len(ids))
	if err := each(len(found), func(i int) error {
		r, err := parseRef(c.Workspace, ids[i])
		if err != nil {
			return err
		}
		if kept, err := s.regionOf(ctx, r); err != nil {
			return err
		} else if kept != region {
			return protocol.Errorf(protocol.CodeInvalidArgument, "file %q is not in the channel's region, %s: upload it with that channel_id", r.id, region)
		}
		if found[i], err = s.own(ctx, r, c.User); err == nil {
			stored[i], err = s.checkClaim(ctx, found[i], to.ID)
		}
		return err
	}); err != nil {
		return nil, err
	}
	described := make([]protocol.File, len(found))
	return described, each(len(found), func(i int) error {
		f := found[i]
		described[i] = f.File
		for done := stored[i]; !done; {
			next := f.record
			next.Claim, next.Changed = to.ID, s.Now()
			if done, err := s.swap(ctx, f, &next); done || err != nil {
				return err
			}
			var err error
			if done, err = s.checkClaim(ctx, f, to.ID); err != nil {
				return err
			}
		}
		return nil
	})
}

// own returns an upload of the user's.
func (s *Service) own(ctx context.Context, r ref, user string) (*file, error) {
	f, err := s.load(ctx, r)
	if err == nil && f.Uploader != user {
		err = NotFound(r.id)
	}
	return f, err
}

// checkClaim refuses a claim that may not be made. stored is set if the channel
// already has the file, which leaves nothing to write.
func (s *Service) checkClaim(ctx context.Context, f *file, channelID string) (stored bool, _ error) {
	switch {
	case !f.exists():
		return false, NotFound(f.id)
	case !f.Finished:
		return false, protocol.Errorf(protocol.CodeConflict, "the upload of file %q is not finished", f.id)
	}
	sent, err := s.inMessage(ctx, f)
	switch age := s.Now().Sub(f.Changed); {
	case err != nil:
		return false, err
	case sent && f.Claim == channelID:
		return true, nil
	case sent:
		return false, protocol.Errorf(protocol.CodeConflict, "file %q is already in a message", f.id)
	case f.claimed() && f.Claim != channelID && age < sendLifetime:
		refusal := protocol.Errorf(protocol.CodeConflict, "a send has claimed file %q, and may yet be stored", f.id)
		refusal.RetryAfterMS = (min(sendLifetime-age, sendLifetime) + time.Millisecond).Milliseconds()
		return false, refusal
	}
	return false, nil
}
