package edge

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/edge/internal/admission"
	"github.com/dunlin-im/dunlin/edge/internal/certs"
	"github.com/dunlin-im/dunlin/edge/internal/session"
	"github.com/dunlin-im/dunlin/internal/telemetry"
	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
)

// Defaults for the two stages of closing a connection.
const (
	DefaultFlushTimeout = 5 * time.Second
	DefaultLinger       = time.Second
)

// Verifier checks tokens. A *token.Verifier is one.
type Verifier = session.Verifier

// Pages is a site that an edge serves to anyone.
type Pages interface {
	Has(path string) bool
	// Serve answers a GET or HEAD. self is where the page will be told to connect.
	Serve(w http.ResponseWriter, r *http.Request, self protocol.Edge)
}

// ACMEConfig says which certificates to get by ACME, and from whom.
type ACMEConfig = certs.ACMEConfig

// AddressLimits bound what one address may do before it shows a valid token.
type AddressLimits = admission.Limits

// Config describes an edge. Only Listen and Verifier are required.
type Config struct {
	// Listen is the host and port for both TCP and UDP. Port 0 picks a free one.
	Listen string
	// PublicURL is the scheme, host and port that /v1/edges advertises. By default
	// they are taken from each request.
	PublicURL string
	Verifier  Verifier
	// SignInSecrets are the HS256 secrets. Without them, sign-in links are refused.
	SignInSecrets *token.Secrets
	// Pages, if set, answers for the paths that are not the API's.
	Pages Pages

	// Name and Region are this edge's, in a cluster.
	Name, Region string
	// Peers returns the cluster's healthy edges, for /v1/edges to list after this one.
	// Any with this edge's Name is ignored. It is called concurrently, for each
	// request, so it must not wait; what it returns is not changed.
	Peers func() []protocol.Edge

	// TLSCertFile and TLSKeyFile are PEM files, read again when they change.
	TLSCertFile, TLSKeyFile string
	// ACME is used instead of files if it has domains.
	ACME ACMEConfig
	// BehindProxy says that a proxy ends TLS, which allows plain HTTP beyond loopback.
	BehindProxy bool
	// TrustedProxies are the addresses and CIDR networks whose X-Forwarded-For is believed.
	TrustedProxies []string
	PerAddress     AddressLimits

	// AllowedOrigins are the other web origins whose pages may call and connect:
	// "https://app.example.com", "https://*.example.com", or "*" for any.
	AllowedOrigins []string
	// DisableWebTransport leaves the UDP port unbound.
	DisableWebTransport bool

	// ResetSecret, if it is the same after a crash, lets the new process tell the old
	// one's WebTransport clients at once that their sessions are gone. No two edges
	// may share one: either could then end the other's sessions.
	ResetSecret []byte

	// Logger discards if it is nil.
	Logger *slog.Logger
	// Telemetry may be nil.
	Telemetry *telemetry.Node

	// These default to the constants of the same names in package protocol.
	HelloTimeout, PingInterval, IdleTimeout time.Duration
	// FlushTimeout is how long a closing connection has to accept its last bytes, and
	// Linger how long it then has to read them and hang up.
	FlushTimeout, Linger time.Duration

	// withoutPoller makes Linux take the path of other systems.
	withoutPoller bool
	// certificateClock is the one that self-signed certificates follow.
	certificateClock func() time.Time
}

func (c Config) withDefaults() Config {
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.PublicURL = strings.TrimSuffix(c.PublicURL, "/")
	c.HelloTimeout = cmp.Or(c.HelloTimeout, protocol.HelloTimeout)
	c.PingInterval = cmp.Or(c.PingInterval, protocol.PingInterval)
	c.IdleTimeout = cmp.Or(c.IdleTimeout, protocol.IdleTimeout)
	c.FlushTimeout = cmp.Or(c.FlushTimeout, DefaultFlushTimeout)
	c.Linger = cmp.Or(c.Linger, DefaultLinger)
	if c.certificateClock == nil {
		c.certificateClock = time.Now
	}
	return c
}

// hidesClients reports whether all clients seem to have one address, that of a proxy.
func (c Config) hidesClients() bool { return c.BehindProxy && len(c.TrustedProxies) == 0 }

// addressLimits has no rates for clients that cannot be told apart: any one of them could use up everyone's.
func (c Config) addressLimits() AddressLimits {
	if c.hidesClients() {
		return AddressLimits{Connections: c.PerAddress.Connections}
	}
	return c.PerAddress
}

func (c Config) usesACME() bool { return len(c.ACME.Domains) > 0 }

func (c Config) endsTLS() bool { return c.TLSCertFile != "" || c.usesACME() }

// Validate returns what [Listen] would refuse, without touching files or the
// network. It does not look at Verifier, so it can run before there is one.
func (c Config) Validate() error {
	host, _, err := net.SplitHostPort(c.Listen)
	switch {
	case err != nil:
		return fmt.Errorf("the listen address must be HOST:PORT: %w", err)
	case (c.TLSCertFile == "") != (c.TLSKeyFile == ""):
		return errors.New("--tls-cert and --tls-key must be given together")
	case c.TLSCertFile != "" && c.usesACME():
		return errors.New("give either --tls-cert or --acme-domain, not both")
	case c.usesACME() && c.ACME.StorageDir == "":
		return errors.New("ACME needs a folder for its certificates")
	case !c.endsTLS() && !c.BehindProxy && !isLoopback(host):
		return fmt.Errorf("refusing to serve plain HTTP on %s, where other machines could read tokens and messages: "+
			"give --tls-cert and --tls-key, or --acme-domain, or --behind-tls-proxy if a proxy ends TLS", c.Listen)
	case c.PublicURL != "" && !isPublicURL(strings.TrimSuffix(c.PublicURL, "/")):
		return fmt.Errorf("the public URL %q must be like https://chat.example.com, with no path", c.PublicURL)
	}
	for _, origin := range c.AllowedOrigins {
		if origin != "*" && (parseOrigin(origin) == nil || strings.Count(origin, "*") > 1) {
			return fmt.Errorf("the allowed origin %q must be like https://app.example.com, with no path, or be *", origin)
		}
	}
	_, err = admission.ParseProxies(c.TrustedProxies)
	return err
}

// isLoopback resolves no name, since a name can come to mean another address.
func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

func isPublicURL(s string) bool {
	u := parseOrigin(s)
	return u != nil && (u.Scheme == "http" || u.Scheme == "https")
}

// parseOrigin returns nil unless s is a scheme, a host, perhaps a port, and no more.
func parseOrigin(s string) *url.URL {
	u, err := url.Parse(s)
	if err != nil || u.Host == "" || !strings.EqualFold(s, u.Scheme+"://"+u.Host) {
		return nil
	}
	return u
}
