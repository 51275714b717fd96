package dunlin

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/webtransport-go"

	"github.com/dunlin-im/dunlin/protocol"
)

// webTransport is the one stream of a WebTransport session.
type webTransport struct {
	*webtransport.Stream
	*quicPath
}

func (w webTransport) transport() Transport { return WebTransport }

func dialWebTransport(ctx context.Context, edge protocol.Edge, base *tls.Config) (opened socket, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("open a WebTransport session: %w", err)
		}
	}()
	target, err := url.Parse(edge.WebTransportURL)
	if err != nil {
		return nil, err
	}
	path, err := dialQUIC(ctx, target.Hostname(), cmp.Or(target.Port(), "443"),
		quicTLS(base, target.Hostname(), edge.CertificateHashes),
		&quic.Config{
			MaxIdleTimeout: protocol.IdleTimeout,
			// WebTransport requires these three.
			EnableDatagrams:                  true,
			EnableStreamResetPartialDelivery: true,
			RequireStreamCreditRelease:       true,
		})
	if err != nil {
		return nil, err
	}
	// The library does not watch ctx while it waits for the server's response.
	keepOpen := context.AfterFunc(ctx, path.close)
	stream, err := openStream(ctx, path.conn, edge.WebTransportURL)
	if !keepOpen() {
		err = ctx.Err()
	}
	if err != nil {
		path.close()
		return nil, err
	}
	return webTransport{stream, path}, nil
}

func openStream(ctx context.Context, conn *quic.Conn, target string) (*webtransport.Stream, error) {
	var transport webtransport.Transport
	defer transport.Close() // which leaves the session open
	client, err := transport.NewClientConn(conn)
	if err != nil {
		return nil, err
	}
	_, session, err := client.Dial(ctx, target, nil) //nolint:bodyclose // the body is the session
	if err != nil {
		return nil, err
	}
	return session.OpenStreamSync(ctx)
}

// quicTLS trusts exactly the pinned certificates, if there are any, as a browser
// does with serverCertificateHashes.
func quicTLS(base *tls.Config, host string, pins []protocol.CertificateHash) *tls.Config {
	config := cmp.Or(base.Clone(), &tls.Config{})
	config.ServerName = cmp.Or(config.ServerName, host)
	config.NextProtos = []string{http3.NextProtoH3}
	if len(pins) == 0 {
		return config
	}
	config.InsecureSkipVerify = true // the pins take the place of a chain
	config.VerifyConnection = func(state tls.ConnectionState) error {
		digest := sha256.Sum256(state.PeerCertificates[0].Raw)
		for _, pin := range pins {
			if pin.Algorithm == protocol.HashSHA256 && bytes.Equal(pin.Value, digest[:]) {
				return nil
			}
		}
		return errors.New("the server's certificate is not one that " + protocol.EdgesPath + " lists")
	}
	return config
}
