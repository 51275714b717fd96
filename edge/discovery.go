package edge

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/dunlin-im/dunlin/protocol"
)

// serveEdges lists this edge first. It leaves itself out while it is not ready,
// unless that would leave a client nothing to try. Clients ask before they connect, so an
// address that is over its limit is still told of this edge, which costs no more than a refusal.
func (s *Server) serveEdges(w http.ResponseWriter, r *http.Request) error {
	self, err := s.describe(r.Host)
	if err != nil {
		return err
	}
	edges := []protocol.Edge{self}
	if refusal := s.gate.AllowRequest(r.RemoteAddr); refusal != nil {
		if s.Ready() != nil {
			return refusal
		}
	} else if s.cfg.Peers != nil {
		for _, peer := range s.cfg.Peers() {
			if peer.Name != self.Name {
				edges = append(edges, peer)
			}
		}
	}
	if len(edges) > 1 && s.Ready() != nil {
		edges = edges[1:]
	}
	protocol.WriteJSON(w, http.StatusOK, protocol.EdgeList{Edges: edges})
	return nil
}

// Self returns this edge as the others should list it. Its certificate hashes
// change with time, so ask again every so often.
func (s *Server) Self() (protocol.Edge, error) {
	if s.cfg.PublicURL == "" && (s.cfg.BehindProxy || s.addr.IP.IsUnspecified() && !s.cfg.usesACME()) {
		return protocol.Edge{}, errors.New("other edges cannot tell clients where this one is: give --public-url")
	}
	_, host, _ := strings.Cut(s.URL(), "://")
	return s.describe(host)
}

// describe returns this edge, for a client that asked for host.
func (s *Server) describe(host string) (protocol.Edge, error) {
	edge, err := advertise(s.cfg, host, s.addr.Port)
	if err == nil && s.selfSigned != nil {
		edge.CertificateHashes, err = s.selfSigned.Hashes()
	}
	return edge, err
}

// advertise returns the URLs of an edge bound to port, for a client that asked for host.
func advertise(cfg Config, host string, port int) (protocol.Edge, error) {
	scheme := "http"
	if cfg.endsTLS() || cfg.BehindProxy {
		scheme = "https"
	}
	base := parseOrigin(cmp.Or(cfg.PublicURL, scheme+"://"+host))
	if base == nil {
		return protocol.Edge{}, protocol.Errorf(protocol.CodeInvalidArgument, "the Host header is missing or not valid")
	}
	edge := protocol.Edge{
		Name:         cfg.Name,
		Region:       cfg.Region,
		URL:          base.String(),
		WebSocketURL: "ws" + strings.TrimPrefix(base.String(), "http") + protocol.ConnectPath,
	}
	if !cfg.DisableWebTransport {
		authority := hostAndPort(base)
		if base.Scheme == "https" && !cfg.endsTLS() {
			// The public port is the proxy's, which does not pass QUIC on.
			authority = net.JoinHostPort(base.Hostname(), strconv.Itoa(port))
		}
		edge.WebTransportURL = "https://" + authority + protocol.ConnectPath
	}
	return edge, nil
}

// hostAndPort spells out the port that a URL's scheme implies.
func hostAndPort(u *url.URL) string {
	implied := "443"
	if u.Scheme == "http" {
		implied = "80"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), implied))
}
