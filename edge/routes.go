package edge

import (
	"errors"
	"net/http"
	"strings"

	"github.com/dunlin-im/dunlin/edge/internal/session"
	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
)

// apiPrefix starts the paths that need a token and go to a core.
const apiPrefix = "/v1/"

// route answers a request, or returns the refusal to answer it with.
type route func(w http.ResponseWriter, r *http.Request) error

// handler makes a route one that Shutdown waits for.
func (s *Server) handler(serve route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.handlers.TryRLock() {
			protocol.WriteError(w, session.ShuttingDown())
			return
		}
		defer s.handlers.RUnlock()
		if err := serve(w, r); err != nil {
			if _, known := errors.AsType[*protocol.Error](err); !known {
				s.cfg.Logger.Error("cannot answer a request", "path", r.URL.Path, "error", err)
			}
			if r.URL.Path != protocol.ReadyPath {
				s.errors.Count(protocol.AsError(err).Code)
			}
			protocol.WriteError(w, err)
		}
	})
}

func (s *Server) serveTCP(w http.ResponseWriter, r *http.Request) error {
	r.RemoteAddr = s.proxies.Client(r.RemoteAddr, r.Header)
	if countsAsAnonymous(r.URL.Path) {
		if err := s.gate.AllowRequest(r.RemoteAddr); err != nil {
			return err
		}
	}
	var serve route
	switch path := r.URL.Path; {
	case path == protocol.ConnectPath:
		serve = s.serveWebSocket
	case path == protocol.HealthPath:
		serve = serveHealth
	case path == protocol.ReadyPath:
		serve = s.serveReady
	case path == protocol.EdgesPath:
		serve = s.serveEdges
	case path == protocol.OpenAPIPath, strings.HasPrefix(path, protocol.FileLinksPath):
		serve = s.serveAnonymous
	case path == protocol.BackupPath: // the core checks its token
		return s.serveAnonymous(w, r)
	case path == protocol.SignInPath:
		return s.serveSignIn(w, r)
	case strings.HasPrefix(path, apiPrefix):
		return s.serveAPI(w, r)
	case s.cfg.Pages != nil && s.cfg.Pages.Has(path):
		serve = s.servePage
	default:
		return protocol.Errorf(protocol.CodeNotFound, "there is no route %.100q", path)
	}
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		return protocol.Errorf(protocol.CodeWrongMethod, "%s takes only GET", r.URL.Path)
	}
	return serve(w, r)
}

// countsAsAnonymous leaves out what a holder of a token must be able to reach whatever their
// neighbours do, and the probes of a load balancer.
func countsAsAnonymous(path string) bool {
	switch path {
	case protocol.ConnectPath, protocol.EdgesPath, protocol.HealthPath, protocol.ReadyPath:
		return false
	case protocol.SignInPath, protocol.BackupPath:
		return true
	}
	return !strings.HasPrefix(path, apiPrefix)
}

func serveHealth(w http.ResponseWriter, _ *http.Request) error {
	protocol.WriteJSON(w, http.StatusOK, protocol.Health{Status: "ok"})
	return nil
}

func (s *Server) serveReady(w http.ResponseWriter, r *http.Request) error {
	if err := s.Ready(); err != nil {
		return err
	}
	return serveHealth(w, r)
}

func (s *Server) servePage(w http.ResponseWriter, r *http.Request) error {
	self, err := advertise(s.cfg, r.Host, s.addr.Port)
	if err == nil {
		s.cfg.Pages.Serve(w, r, self)
	}
	return err
}

func (s *Server) serveAnonymous(w http.ResponseWriter, r *http.Request) error {
	if r.URL.Path != protocol.OpenAPIPath {
		w = &vouching{ResponseWriter: w, visit: visitOf(r)}
	}
	s.hub.Link().ServeREST(w, r, protocol.Bearer{})
	return nil
}

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request) error {
	var claims token.Claims
	err := s.gate.CheckToken(r.RemoteAddr, func() (err error) {
		scheme, raw, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") {
			return protocol.Errorf(protocol.CodeInvalidToken, `this route needs the header "Authorization: Bearer TOKEN"`)
		}
		claims, err = s.cfg.Verifier.Verify(r.Context(), strings.TrimSpace(raw))
		return err
	})
	if err != nil {
		return err
	}
	visitOf(r).Leave()
	defer s.trace(r).End(nil)
	s.hub.Link().ServeREST(w, r, claims.Bearer)
	return nil
}
