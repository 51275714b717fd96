// Package elastic is the cluster's search engine, on Elasticsearch 8 or OpenSearch. It
// needs no plugin and no optional module.
//
// With the prefix P, a region has these indices and aliases:
//
//	P-G             an empty index, which says that generation G exists
//	P-G-2027.01     G's messages of one month, made when the first is written
//	P-G-2027.01-w   an alias of that index, by which it is written
//	P               an alias of every index of the live generation
//
// Invariant: only this package makes an index. A write names an alias and requires one,
// so a writer that is late for a deleted generation cannot bring it back unmapped.
package elastic

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"
	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/dunlin-im/dunlin/internal/retry"
)

const (
	dialTimeout = 2 * time.Second
	// callTimeout bounds one request, so that a server that hangs is given up on.
	callTimeout     = 30 * time.Second
	idleConnections = 64
	maxErrorBytes   = 64 << 10
)

// A prefix has no hyphen, so one region's names never match another's pattern.
var validPrefix = regexp.MustCompile(`^[a-z0-9][a-z0-9_]{0,99}$`)

// Config says where a region's index is. URLs and Prefix are required.
type Config struct {
	// URLs name nodes of one cluster, which are used in turn.
	URLs []string
	// Prefix starts the name of every index.
	Prefix string
	// Shards is the number of primary shards in each new month's index. Zero means one.
	Shards int
	// Give a user and a password, or an API key in its encoded form, or neither.
	User, Password, APIKey string
	// TLS replaces the defaults for https URLs.
	TLS *tls.Config
}

// Engine is an index.Engine. Any number of processes may use the same indices.
type Engine struct {
	// The library's own client would refuse OpenSearch, so its requests go straight
	// to its transport.
	transport   *elastictransport.Client
	connections *http.Transport
	prefix      string
	shards      int
}

// New checks the config, and does not connect.
func New(config Config) (*Engine, error) {
	switch {
	case len(config.URLs) == 0:
		return nil, errors.New("a search server needs a URL")
	case !validPrefix.MatchString(config.Prefix):
		return nil, fmt.Errorf("the index prefix %q must be 1 to 100 lower-case letters, digits and underscores, and not start with an underscore", config.Prefix)
	case config.APIKey != "" && config.User != "":
		return nil, errors.New("give the search server a user or an API key, not both")
	case (config.User == "") != (config.Password == ""):
		return nil, errors.New("the search server's user and password go together")
	}
	var urls []*url.URL
	for i, text := range config.URLs {
		// The error leaves the URL out, since it may hold a password.
		parsed, err := url.Parse(text)
		if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
			return nil, fmt.Errorf("the search server's URL number %d is not like http://HOST:9200 or https://HOST:9200", i+1)
		}
		if config.TLS != nil && parsed.Scheme != "https" {
			return nil, errors.New("certificates for the search server need URLs that start with https")
		}
		parsed.Path = strings.TrimRight(parsed.Path, "/")
		urls = append(urls, parsed)
	}
	connections := &http.Transport{
		DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSClientConfig: config.TLS,
		MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: time.Minute,
	}
	transport, err := elastictransport.NewClient(
		elastictransport.WithURLs(urls...), elastictransport.WithTransport(connections), elastictransport.WithUserAgent("dunlin"),
		elastictransport.WithBasicAuth(config.User, config.Password), elastictransport.WithAPIKey(config.APIKey),
	)
	if err != nil {
		return nil, err
	}
	return &Engine{transport: transport, connections: connections, prefix: config.Prefix, shards: cmp.Or(config.Shards, 1)}, nil
}

// Close drops the connections. No call may be in progress.
func (e *Engine) Close() error {
	e.connections.CloseIdleConnections()
	return e.transport.Close(context.Background())
}

// The kinds of refusal that have a meaning here.
const (
	kindNoIndex     = "index_not_found_exception"
	kindNoAlias     = "aliases_not_found_exception"
	kindIndexExists = "resource_already_exists_exception"
	kindConflict    = "version_conflict_engine_exception"
)

// refusal is the server's answer to a request, or to one item of a bulk request, that failed.
type refusal struct {
	Status int `json:"status"`
	Cause  struct {
		Kind   string `json:"type"`
		Reason string `json:"reason"`
	} `json:"error"`
	retryAfter time.Duration
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("the search server answered %d %s", r.Status, cmp.Or(r.Cause.Kind, http.StatusText(r.Status)))
	// A parser's reason quotes what was sent, which comes from messages.
	if strings.Contains(r.Cause.Kind, "pars") || r.Cause.Reason == "" {
		return text
	}
	return fmt.Sprintf("%s: %.300s", text, r.Cause.Reason)
}

func refusedAs(err error, kind string) bool {
	refused, ok := errors.AsType[*refusal](err)
	return ok && refused.Cause.Kind == kind
}

// call sends a request, and decodes the answer into reply.
func (e *Engine) call(ctx context.Context, request esapi.Request, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	response, err := request.Do(ctx, e.transport)
	if err != nil {
		return fmt.Errorf("reach the search server: %w", err)
	}
	defer response.Body.Close()
	if response.IsError() {
		refused := &refusal{}
		_ = json.NewDecoder(io.LimitReader(response.Body, maxErrorBytes)).Decode(refused) // a proxy's answer has only a status
		refused.Status, refused.retryAfter = response.StatusCode, retry.After(response.Header)
		return refused
	}
	body, err := io.ReadAll(response.Body)
	if err == nil {
		err = json.Unmarshal(body, reply)
	}
	if err != nil {
		return fmt.Errorf("read the search server's answer: %w", err)
	}
	return nil
}

// encode returns a request's body.
func encode(body any) io.Reader {
	encoded, err := json.Marshal(body)
	if err != nil {
		panic(err) // this package's types have only strings, integers and booleans
	}
	return bytes.NewReader(encoded)
}
