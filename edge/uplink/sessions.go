package uplink

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/internal/link"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

// admitTimeout is how long one core has to admit a session before another is asked.
const admitTimeout = 3 * time.Second

// workspace is one that has sessions here.
type workspace struct {
	regions  []string
	sessions int
}

// in reports whether the region's cores serve the workspace. A nil workspace, or
// one that names no region, is in all.
func (w *workspace) in(region string) bool {
	return w == nil || len(w.regions) == 0 || slices.Contains(w.regions, region)
}

type session struct {
	relay.Session
	workspace *workspace
	openedAt  uint64 // the table's version once it held the session

	// frames are the unsettled ones, in order. The first sent of them are on core.
	frames    []frame
	sent      int
	heldBytes int
	core      *coreLink
	routedAt  uint64 // the uplink's routing when core was chosen
	// watch is its last presence frame. The core that took it holds the watch.
	watch []byte

	dismissed bool // told to close: a later frame could follow a gap
	closed    bool // by the edge; it stays in the table until its frames settle
	resyncDue bool
}

func (s *session) opening() *wire.Change {
	return &wire.Change{Session: uint64(s.ID), Identity: wire.NewIdentity(s.Bearer), Device: s.Device, Opened: int64(s.Opened), Address: s.Address}
}

// Open implements [relay.Link].
func (u edgeSide) Open(ctx context.Context, opened relay.Session) (epoch string, err error) {
	admission, err := u.admit(ctx, relay.Applicant{Bearer: opened.Bearer, Hello: &opened.Hello})
	if err != nil {
		return "", err
	}
	known, err := u.add(opened, admission.Regions)
	if err != nil {
		return "", err
	}
	select {
	case <-known:
		return admission.Epoch, nil
	case <-ctx.Done():
		u.Close(opened.ID)
		return "", context.Cause(ctx)
	}
}

// Renew implements [relay.Link].
func (u edgeSide) Renew(ctx context.Context, bearer protocol.Bearer) error {
	_, err := u.admit(ctx, relay.Applicant{Bearer: bearer})
	return err
}

// admit asks the nearest serving cores in turn, until one gives an answer that
// another could not change.
func (u *Uplink) admit(ctx context.Context, applicant relay.Applicant) (*wire.Admission, error) {
	failure := errNoCore()
	for core := range u.candidates(applicant.Identity) {
		attempt, cancel := context.WithTimeout(ctx, admitTimeout)
		reply, err := core.Call(attempt, link.MethodAdmit, wire.Marshal(wire.NewApplicant(applicant)))
		cancel()
		refusal, refused := errors.AsType[*protocol.Error](err)
		switch {
		case err == nil:
			admission := new(wire.Admission)
			return admission, admission.UnmarshalVT(reply)
		case ctx.Err() != nil, refused && !refusal.Retryable():
			return nil, err
		case refused:
			failure = err
		}
	}
	return nil, failure
}

func (u *Uplink) add(opened relay.Session, regions []string) (known <-chan struct{}, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	w := u.workspaces[opened.Workspace]
	if w == nil {
		w = &workspace{regions: regions}
	}
	u.setRegions(w, regions)
	for region := range u.cutOff {
		if w.in(region) {
			return nil, errCutOff(region)
		}
	}
	u.workspaces[opened.Workspace] = w
	w.sessions++
	s := &session{Session: opened, workspace: w}
	u.table.add(s)
	u.announce()
	done := make(chan struct{})
	u.opening[s] = done
	u.releaseIfKnown(s)
	return done, nil
}

// announce sends the table's last change to each core that has had the earlier ones.
func (u *Uplink) announce() {
	if u.cfg.DropAnnouncements {
		return
	}
	change := u.table.latest(1)
	for _, l := range u.links {
		if l.pulled {
			l.sendChanges(change)
		}
	}
}

func (u *Uplink) releaseIfKnown(s *session) {
	for _, l := range u.links {
		if s.workspace.in(l.Region) && !l.knows(s) {
			return
		}
	}
	close(u.opening[s])
	delete(u.opening, s)
}

// Close implements [relay.Link]. What the client sent before it left is still carried.
func (u edgeSide) Close(id relay.SessionID) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if s := u.table.sessions[id]; s != nil && !s.closed {
		s.closed = true
		delete(u.opening, s)
		u.removeIfDone(s)
	}
}

func (u *Uplink) removeIfDone(s *session) {
	if !s.closed || len(s.frames) > 0 {
		return
	}
	if s.workspace.sessions--; s.workspace.sessions == 0 {
		delete(u.workspaces, s.Workspace)
	}
	u.table.remove(s)
	u.announce()
}

func (u *Uplink) dismiss(s *session, reason error) {
	if !s.dismissed && !s.closed {
		s.dismissed = true
		u.host.Disconnect(s.ID, reason)
	}
}

// setRegions resyncs a workspace that has gained a region: until now, a failure
// there would not have been taken to concern its sessions.
func (u *Uplink) setRegions(w *workspace, regions []string) {
	if slices.Equal(w.regions, regions) {
		return
	}
	if slices.ContainsFunc(regions, func(region string) bool { return !w.in(region) }) {
		u.resyncWhere(func(s *session) bool { return s.workspace == w })
	}
	w.regions = regions
	u.routing++
}

func (u *Uplink) refreshRegions() {
	u.mu.Lock()
	workspaces := maps.Clone(u.workspaces)
	u.mu.Unlock()
	for id, w := range workspaces {
		var nobody relay.Applicant
		nobody.Workspace = id
		if admission, err := u.admit(u.running, nobody); err == nil {
			u.mu.Lock()
			u.setRegions(w, admission.Regions)
			u.mu.Unlock()
		}
	}
}
