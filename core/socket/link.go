// Package socket serves the frames that edges relay from connected devices.
package socket

import (
	"context"
	"sync"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/directory"
	"github.com/dunlin-im/dunlin/core/ratelimit"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

// Server is what the sessions of every edge share.
type Server struct {
	Chat       *chat.Service
	Workspaces *workspace.Workspaces
	Directory  *directory.Directory
	Limiter    *ratelimit.Limiter
	Epoch      string
	// Go runs a frame's slower work beside the link, for as long as the core runs.
	Go func(task func(context.Context))
}

// Sessions is the core's end of one edge's sessions.
type Sessions struct {
	*Server
	edge relay.Edge

	mu   sync.RWMutex // guards open
	open map[relay.SessionID]*session
}

// Connect starts serving an edge.
func (s *Server) Connect(edge relay.Edge) *Sessions {
	return &Sessions{Server: s, edge: edge, open: make(map[relay.SessionID]*session)}
}

// Open implements [relay.Link].
func (ss *Sessions) Open(ctx context.Context, opened relay.Session) (epoch string, err error) {
	tenant, err := ss.Workspaces.Get(ctx, opened.Identity.Workspace)
	if err != nil {
		return "", ss.Chat.Refusal(err)
	}
	s := &session{
		Server:    ss.Server,
		address:   directory.Address{Edge: ss.edge, Session: opened.ID},
		identity:  opened.Identity,
		workspace: tenant,
	}
	ss.mu.Lock()
	ss.open[opened.ID] = s
	ss.mu.Unlock()
	ss.Directory.Add(s.identity.Workspace, s.identity.User, s.address)
	return ss.Epoch, nil
}

// Close implements [relay.Link].
func (ss *Sessions) Close(id relay.SessionID) {
	ss.mu.Lock()
	s := ss.open[id]
	delete(ss.open, id)
	ss.mu.Unlock()
	if s != nil {
		ss.Directory.Remove(s.identity.Workspace, s.identity.User, s.address)
	}
}

// Frame implements [relay.Link].
func (ss *Sessions) Frame(id relay.SessionID, frame []byte) {
	ss.mu.RLock()
	s := ss.open[id]
	ss.mu.RUnlock()
	if s == nil {
		return
	}
	if err := s.handle(frame); err != nil {
		s.refuse(protocol.HeaderOf(frame).ID, err)
	}
}
