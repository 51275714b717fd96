// Package socket serves the frames that edges relay from connected devices.
package socket

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/dunlin-im/dunlin/core/audit"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/directory"
	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/presence"
	"github.com/dunlin-im/dunlin/core/ratelimit"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/internal/telemetry"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

// Server is what the sessions of every edge share.
type Server struct {
	Chat       *chat.Service
	Workspaces *workspace.Workspaces
	Directory  *directory.Directory
	Limiter    *ratelimit.Limiter
	Load       *overload.Gauge
	People     *people.Service
	Presence   *presence.Tracker
	Calls      Calls
	Audit      *audit.Log
	// Epoch returns the epoch that a ready frame gives.
	Epoch func(context.Context) (string, error)
	// Go runs a frame's slower work beside the link, for as long as the core runs.
	Go func(task func(context.Context))

	peers     peers.Peers
	telemetry *telemetry.Node
	commands  telemetry.Counters[protocol.FrameType]
	errors    telemetry.Counters[protocol.Code]
}

// Sessions is the core's end of one edge's sessions. It stands for the edge in the
// directory, so that an address there leads back to its session.
type Sessions struct {
	*Server
	relay.Host
	name        string
	incarnation uint64

	mu   sync.RWMutex // guards open
	open map[relay.SessionID]*session
}

// Connect starts serving one run of an edge.
func (s *Server) Connect(name string, incarnation uint64, edge relay.Host) *Sessions {
	return &Sessions{Server: s, Host: edge, name: name, incarnation: incarnation, open: make(map[relay.SessionID]*session)}
}

// Admit returns what an edge needs to know before a session is ready, or why there is
// to be none.
func (s *Server) Admit(ctx context.Context, applicant relay.Applicant) (epoch string, regions []string, err error) {
	if applicant.Hello != nil && s.Load.Sheds(overload.Commands) {
		return "", nil, overload.Refusal()
	}
	tenant, err := s.Workspaces.Get(ctx, applicant.Workspace)
	if err == nil {
		epoch, err = s.Epoch(ctx)
	}
	if err == nil && applicant.User != "" {
		err = s.admitUser(ctx, applicant)
	}
	if err != nil {
		return "", nil, s.Chat.Refusal(err)
	}
	return epoch, tenant.Record().Placement.Regions, nil
}

func (s *Server) admitUser(ctx context.Context, applicant relay.Applicant) error {
	person, err := s.People.Admit(ctx, applicant.Bearer)
	if err != nil || applicant.Hello == nil {
		return err
	}
	id := people.IDOf(applicant.Identity)
	if !applicant.Hello.Background {
		s.Presence.Note(id, s.Chat.Now())
	}
	s.People.NoteDevice(ctx, id, person, applicant.Hello.Device)
	return nil
}

// Open implements [relay.Link].
func (ss *Sessions) Open(ctx context.Context, opened relay.Session) (epoch string, err error) {
	if epoch, _, err = ss.Admit(ctx, relay.Applicant{Bearer: opened.Bearer, Hello: &opened.Hello}); err == nil {
		ss.Add(opened)
	}
	return epoch, err
}

// Renew implements [relay.Link].
func (ss *Sessions) Renew(ctx context.Context, bearer protocol.Bearer) error {
	_, _, err := ss.Admit(ctx, relay.Applicant{Bearer: bearer})
	return err
}

// Add starts delivering to a session, without blocking.
func (ss *Sessions) Add(opened relay.Session) {
	s := &session{
		Server: ss.Server, address: directory.Address{Edge: ss, Session: opened.ID},
		identity: opened.Identity, issuedAt: opened.IssuedAt, device: opened.Device, from: opened.Address, opened: opened.Opened, loaded: opened.Opened,
	}
	ss.mu.Lock()
	ss.open[opened.ID] = s
	ss.mu.Unlock()
	ss.Directory.Add(s.identity.Workspace, s.identity.User, s.address)
	// The user may have been disabled since they were admitted.
	s.dismissFor(ss.People.KnownRefusal(opened.Bearer))
}

// Close implements [relay.Link].
func (ss *Sessions) Close(id relay.SessionID) {
	ss.mu.Lock()
	s := ss.open[id]
	delete(ss.open, id)
	ss.mu.Unlock()
	if s != nil {
		s.end(errClosed)
	}
}

// Linked implements edges.Sessions. The edge repeats each watch that is still wanted.
func (ss *Sessions) Linked() {
	ss.mu.RLock()
	all := slices.Collect(maps.Values(ss.open))
	ss.mu.RUnlock()
	for _, s := range all {
		s.endWatch()
		s.dismissFor(s.endedBy())
	}
}

func (ss *Sessions) find(id relay.SessionID) *session {
	ss.mu.RLock()
	defer ss.mu.RUnlock()
	return ss.open[id]
}

// Frame implements [relay.Link].
func (ss *Sessions) Frame(id relay.SessionID, frame []byte) { ss.TracedFrame(id, frame, "") }

// TracedFrame implements [relay.TracedLink].
func (ss *Sessions) TracedFrame(id relay.SessionID, frame []byte, trace string) {
	ss.Relayed(id, relay.Frame{Bytes: frame, Trace: trace, Settled: func() {}})
}

// Relayed implements edges.Sessions.
func (ss *Sessions) Relayed(id relay.SessionID, frame relay.Frame) {
	if s := ss.find(id); s != nil {
		s.receive(inbound{frame: frame.Bytes, key: frame.Key, again: frame.Again, trace: frame.Trace, settled: frame.Settled})
	} else {
		frame.Settled()
	}
}
