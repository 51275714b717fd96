package pki

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"
)

// ErrWithdrawn is why a peer that was trusted no longer is.
var ErrWithdrawn = errors.New("the authority of the peer's certificate has been withdrawn")

// trust lasts as long as an authority is in the node's folder.
type trust struct {
	lasts context.Context
	end   context.CancelCauseFunc
}

// Trust returns a context that ends, with [ErrWithdrawn], once the authority that vouched for the
// peer of a connection is no longer in the node's folder.
func (c *Credentials) Trust(state *tls.ConnectionState) context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t, ok := c.trusted[string(rootOf(state.VerifiedChains).Raw)]; ok {
		return t.lasts
	}
	ended, end := context.WithCancelCause(context.Background())
	end(ErrWithdrawn)
	return ended
}

func (c *Credentials) use(m *material) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, authority := range m.authorities {
		if _, known := c.trusted[string(authority.Raw)]; !known {
			lasts, end := context.WithCancelCause(context.Background())
			c.trusted[string(authority.Raw)] = trust{lasts, end}
		}
	}
	c.current.Store(m)
	for raw, t := range c.trusted {
		if !slices.ContainsFunc(m.authorities, func(a *x509.Certificate) bool { return string(a.Raw) == raw }) {
			t.end(ErrWithdrawn)
			delete(c.trusted, raw)
		}
	}
}

// Follow looks at the node's folder at each interval until ctx ends, takes up what has changed, and
// then calls changed. While the folder is unreadable or does not hold together, what it last held serves.
//
// A change counts once two looks agree on it: half a file of authorities would otherwise withdraw the rest.
func (c *Credentials) Follow(ctx context.Context, interval time.Duration, logger *slog.Logger, changed func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	seen := c.current.Load().files
	for judged := seen; ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		content, err := readNodeFiles(c.dir)
		steady := content.equal(seen)
		if seen = content; !steady || content.equal(judged) {
			continue
		}
		if judged = content; err == nil {
			err = c.renew(content)
		}
		if err != nil {
			logger.Warn("keeping the credentials as they were", "folder", c.dir, "error", err)
			continue
		}
		changed()
		m := c.current.Load()
		logger.Info("loaded new credentials", "authorities", len(m.authorities), "gossip_keys", len(m.gossipKeys), "issuer", fingerprint(m.issuer))
	}
}

func (c *Credentials) renew(content files) error {
	m, err := content.parse()
	if err != nil {
		return err
	}
	if m.node != (Node{c.Name, c.Role}) {
		return fmt.Errorf("they are now those of the %s %s", m.node.Role, m.node.Name)
	}
	c.use(m)
	return nil
}
