package rediscache

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/redis/go-redis/v9"
)

// errBadURL says no more than this, because the parsers' errors quote the URL.
var errBadURL = errors.New("the Redis address must be host:port or a URL with the scheme redis, redis+sentinel (with master_name) " +
	"or redis+cluster, rediss for TLS; a password's punctuation must be percent-encoded")

// newClient returns a client that connects when first used, keeps to a context's
// deadline, and does not retry: the store is the fallback.
func newClient(config Config) (redis.UniversalClient, error) {
	scheme, rest, isURL := strings.Cut(config.URL, "://")
	if !isURL {
		scheme, rest = "redis", config.URL
	}
	scheme, topology, _ := strings.Cut(scheme, "+")
	url := scheme + "://" + rest
	switch {
	case rest == "" || (!isURL && strings.Contains(rest, ",")):
	case topology == "":
		if o, err := redis.ParseURL(url); err == nil {
			o.ContextTimeoutEnabled, o.MaxRetries, o.DialerRetries = true, -1, 1
			return trusting(config.CAFile, o.TLSConfig, func() redis.UniversalClient { return redis.NewClient(o) })
		}
	case topology == "sentinel":
		if o, err := redis.ParseFailoverURL(url); err == nil && o.MasterName != "" {
			o.ContextTimeoutEnabled, o.MaxRetries, o.DialerRetries = true, -1, 1
			o.RouteByLatency, o.RouteRandomly, o.ReplicaOnly = false, false, false
			return trusting(config.CAFile, o.TLSConfig, func() redis.UniversalClient { return redis.NewFailoverClient(o) })
		}
	case topology == "cluster":
		if o, err := redis.ParseClusterURL(url); err == nil {
			o.ContextTimeoutEnabled, o.MaxRetries, o.DialerRetries = true, -1, 1
			return trusting(config.CAFile, o.TLSConfig, func() redis.UniversalClient { return redis.NewClusterClient(o) })
		}
	}
	return nil, errBadURL
}

// trusting builds a client after making the authorities in caFile, if any, its roots.
func trusting(caFile string, config *tls.Config, build func() redis.UniversalClient) (redis.UniversalClient, error) {
	if caFile == "" {
		return build(), nil
	}
	if config == nil {
		return nil, errors.New("a CA file for Redis needs a URL that starts with rediss")
	}
	authorities, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("read the CA file for Redis: %w", err)
	}
	if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("%s holds no certificate", caFile)
	}
	return build(), nil
}

// SetDriverLogger sends go-redis's own messages to logger, at the debug level, in place
// of standard error. The setting is the whole process's, so it is for main to make.
func SetDriverLogger(logger *slog.Logger) { redis.SetLogger(driverLogger{logger}) }

type driverLogger struct{ logger *slog.Logger }

func (l driverLogger) Printf(ctx context.Context, format string, v ...any) {
	l.logger.DebugContext(ctx, "the Redis driver reports", "detail", fmt.Sprintf(format, v...))
}
