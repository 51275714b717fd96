package protocol

// Routes that an edge answers itself. None needs a token.
const (
	HealthPath  = "/healthz"
	ReadyPath   = "/readyz"
	EdgesPath   = "/v1/edges"
	OpenAPIPath = "/openapi.json"
)

// Health is the body of a passing health or readiness check.
type Health struct {
	Status string `json:"status" enum:"ok"`
}

// EdgeList is the points of presence that a client may try.
type EdgeList struct {
	Edges []Edge `json:"edges"`
}

// Edge is one point of presence.
type Edge struct {
	Name            string `json:"name,omitzero" doc:"In a cluster."`
	Region          string `json:"region,omitzero" doc:"In a cluster."`
	URL             string `json:"url" doc:"The base URL for REST."`
	WebSocketURL    string `json:"websocket_url"`
	WebTransportURL string `json:"webtransport_url,omitzero"`
	// CertificateHashes lists the current certificate and the next, so that a
	// rotation between this answer and the handshake does no harm.
	CertificateHashes []CertificateHash `json:"certificate_hashes,omitempty" doc:"Present when WebTransport uses a self-signed certificate: pass them as serverCertificateHashes."`
}

// CertificateHash pins a self-signed certificate.
type CertificateHash struct {
	Algorithm string `json:"algorithm" enum:"sha-256"`
	Value     []byte `json:"value" doc:"The digest of the certificate's DER bytes."`
}

// HashSHA256 is the only algorithm of a [CertificateHash].
const HashSHA256 = "sha-256"
