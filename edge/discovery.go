package edge

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/dunlin-im/dunlin/protocol"
)

func (s *Server) serveEdges(w http.ResponseWriter, r *http.Request) error {
	edge, err := advertise(s.cfg, r.Host, s.addr.Port)
	if err != nil {
		return err
	}
	if s.selfSigned != nil {
		if edge.CertificateHashes, err = s.selfSigned.Hashes(); err != nil {
			return err
		}
	}
	protocol.WriteJSON(w, http.StatusOK, protocol.EdgeList{Edges: []protocol.Edge{edge}})
	return nil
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
