package people

import "github.com/dunlin-im/dunlin/core/workspace"

// onWorkspace follows a move into the cluster, which stores users' records and announces none.
// Whoever came while the workspace was empty is read again, and their sessions are reviewed.
func (s *Service) onWorkspace(w *workspace.Workspace) {
	known, ok := s.tenants.Load(w.ID())
	if !ok || w.Record().Moved == nil {
		return
	}
	if t := known.(*tenant); !t.arrived.Swap(!w.Record().Arriving()) {
		t.generation.Add(1)
		s.arrivals.Notify()
	}
}
