// Package socket serves the frames that edges relay from connected devices.
package socket

import (
	"context"
	"sync"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/directory"
	"github.com/dunlin-im/dunlin/core/ratelimit"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

// Server is what the sessions of every edge share.
type Server struct {
	Chat       *chat.Service
	Workspaces *workspace.Workspaces
	Directory  *directory.Directory
	Limiter    *ratelimit.Limiter
	// Epoch returns the epoch that a ready frame gives.
	Epoch func(context.Context) (string, error)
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

// Admit returns what an edge needs to know before a session of this workspace is ready.
func (s *Server) Admit(ctx context.Context, workspaceID string) (epoch string, regions []string, err error) {
	tenant, err := s.Workspaces.Get(ctx, workspaceID)
	if err == nil {
		epoch, err = s.Epoch(ctx)
	}
	if err != nil {
		return "", nil, s.Chat.Refusal(err)
	}
	return epoch, tenant.Record().Placement.Regions, nil
}

// Open implements [relay.Link].
func (ss *Sessions) Open(ctx context.Context, opened relay.Session) (epoch string, err error) {
	if epoch, _, err = ss.Admit(ctx, opened.Identity.Workspace); err == nil {
		ss.Add(opened)
	}
	return epoch, err
}

// Add starts delivering to a session, without blocking.
func (ss *Sessions) Add(opened relay.Session) {
	s := &session{Server: ss.Server, address: directory.Address{Edge: ss.edge, Session: opened.ID}, identity: opened.Identity}
	ss.mu.Lock()
	ss.open[opened.ID] = s
	ss.mu.Unlock()
	ss.Directory.Add(s.identity.Workspace, s.identity.User, s.address)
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
func (ss *Sessions) Frame(id relay.SessionID, frame []byte) { ss.Relayed(id, frame, "", func() {}) }

// Relayed is Frame for an edge that sends a frame again, perhaps to another core,
// until it is settled. key is the same each time, and settled is called once the
// frame's replies have been delivered.
func (ss *Sessions) Relayed(id relay.SessionID, frame []byte, key string, settled func()) {
	ss.mu.RLock()
	s := ss.open[id]
	ss.mu.RUnlock()
	if s == nil {
		settled()
		return
	}
	s.receive(inbound{frame, key, settled})
}
