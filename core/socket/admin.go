package socket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/directory"
	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/protocol"
)

const endCall = "socket.end"

// ending is its body.
type ending struct {
	User people.ID
	ID   string
}

// errClosed ends a session that its edge has closed.
var errClosed = errors.New("the session is closed")

// Join lets the other cores end this one's sessions.
func (s *Server) Join(others peers.Peers) {
	s.peers = others
	others.Handle(endCall, func(_ context.Context, body []byte) ([]byte, error) {
		var ending ending
		if err := protocol.Unmarshal(body, &ending); err != nil {
			return nil, err
		}
		for _, found := range s.sessionsOf(ending.User) {
			if found.id() == ending.ID {
				found.dismissFor(protocol.Errorf(protocol.CodeSessionEnded, "an admin has ended this connection"))
			}
		}
		return nil, nil
	})
}

func (s *session) edge() *Sessions { return s.address.Edge.(*Sessions) }

// id is the same on every core.
func (s *session) id() string {
	return strconv.FormatUint(s.edge().incarnation, 36) + "-" + strconv.FormatUint(uint64(s.address.Session), 36)
}

func (s *session) endedBy() error {
	if reason := s.ended.Load(); reason != nil {
		return *reason
	}
	return nil
}

// end stops this core's deliveries to the session.
func (s *session) end(reason error) {
	s.Directory.Remove(s.identity.Workspace, s.identity.User, s.address)
	s.ended.CompareAndSwap(nil, &reason)
	s.endWatch()
}

// dismissFor ends the session and has its edge close it, if there is a reason.
func (s *session) dismissFor(reason error) {
	if reason != nil {
		s.edge().Disconnect(s.address.Session, reason)
		s.end(reason)
	}
}

// sessionsOf returns a user's sessions, or with no user the workspace's.
func (s *Server) sessionsOf(id people.ID) (found []*session) {
	var addresses []directory.Address
	collect := func(address directory.Address) { addresses = append(addresses, address) }
	if id.User == "" {
		s.Directory.VisitWorkspace(id.Workspace, collect)
	} else {
		s.Directory.VisitUser(id.Workspace, id.User, collect)
	}
	for _, address := range addresses {
		if open := address.Edge.(*Sessions).find(address.Session); open != nil {
			found = append(found, open)
		}
	}
	return found
}

// Dismiss implements [people.Sessions].
func (s *Server) Dismiss(user people.ID, refusal func(protocol.Bearer) error) {
	for _, found := range s.sessionsOf(user) {
		found.dismissFor(refusal(found.bearer()))
	}
}

// DevicesOf implements [people.Sessions].
func (s *Server) DevicesOf(user people.ID) (devices []string) {
	for _, found := range s.sessionsOf(user) {
		devices = append(devices, found.device)
	}
	return devices
}

func (s *session) public() protocol.Session {
	return protocol.Session{ID: s.id(), UserID: s.identity.User, Role: s.identity.Role, Device: s.device, Edge: s.edge().name, OpenedTS: s.opened}
}

// place is where a session sorts. No user id holds a newline, or anything below one.
func place(s protocol.Session) string { return s.UserID + "\n" + s.ID }

// List returns a page of a user's sessions, or with no user of the workspace's. Every
// core knows them all.
func (s *Server) List(id people.ID, page chat.Page) (*protocol.SessionPage, error) {
	after, limit, err := people.Bounds(page)
	if err != nil {
		return nil, err
	}
	afterUser, _, _ := strings.Cut(after, "\n")
	all := slices.DeleteFunc(s.sessionsOf(id), func(found *session) bool {
		return found.identity.User < afterUser || (found.identity.User == afterUser && place(found.public()) <= after)
	})
	slices.SortFunc(all, func(a, b *session) int {
		if a.identity.User == b.identity.User {
			return cmp.Compare(a.id(), b.id())
		}
		return cmp.Compare(a.identity.User, b.identity.User)
	})
	result := new(protocol.SessionPage)
	for _, found := range all[:min(len(all), limit+1)] {
		result.Sessions = append(result.Sessions, found.public())
	}
	result.Sessions, result.Paging = people.Cut(result.Sessions, limit, place)
	return result, nil
}

// End closes one of a workspace's sessions, and returns what it was.
func (s *Server) End(ctx context.Context, workspace, id string) (*protocol.Session, error) {
	all := s.sessionsOf(people.ID{Workspace: workspace})
	i := slices.IndexFunc(all, func(found *session) bool { return found.id() == id })
	if i < 0 {
		return nil, protocol.Errorf(protocol.CodeNotFound, "there is no live session %.60q", id)
	}
	body, err := protocol.Marshal(ending{all[i].user(), id})
	if err != nil {
		return nil, fmt.Errorf("end a session: %w", err)
	}
	return new(all[i].public()), people.Confirmed(s.peers.Everywhere(ctx, endCall, body))
}
