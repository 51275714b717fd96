package dunlin

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// maxResponseBytes bounds a REST answer. A page ends after MaxPageBytes, so
	// its last item may run over.
	maxResponseBytes = 2 * protocol.MaxPageBytes
	// maxUnanswered is how often a safe call is tried when the server does not
	// answer at all. It is low, so that a wrong URL fails in about a second.
	maxUnanswered = 4
	// maxRESTBackoff bounds the wait that a call adds to the server's own delay.
	maxRESTBackoff = 2 * time.Second
)

// Config says which server a [Client] talks to, and as whom.
type Config struct {
	// URL is the server's base URL, such as "http://127.0.0.1:7420".
	// In a cluster it is any one edge's, and the client learns of the others from it.
	URL string
	// StayOnURL keeps every call and connection on the edge that URL names, even when
	// another is nearer or that one is down.
	StayOnURL bool
	// Token is a fixed token. A connection ends for good when it expires.
	Token string
	// TokenSource replaces Token for clients that outlive one token.
	TokenSource TokenSource
	// HTTPClient carries REST calls and WebSocket handshakes. The default is
	// [http.DefaultClient], or one that uses TLS if that is set.
	HTTPClient *http.Client
	// TLS configures WebTransport, and the default HTTPClient.
	TLS *tls.Config
}

// Client calls one server as one user. It is safe for concurrent use.
//
// A call that is safe to repeat is retried after each retryable refusal until its
// context ends, and a few times if the server does not answer. Once a connection
// or [Client.Edges] has listed other edges, calls move to one when theirs fails.
type Client struct {
	edges  *edgeBook
	http   *http.Client
	tls    *tls.Config
	tokens *tokenCache
	// socket, if set, carries the calls that it can.
	socket *Conn
}

// New returns a client. It does not contact the server.
func New(config Config) (*Client, error) {
	base, err := url.Parse(config.URL)
	if err != nil || (base.Scheme != "http" && base.Scheme != "https") || base.Host == "" || strings.ContainsAny(config.URL, "?#") {
		return nil, fmt.Errorf("the server's URL must look like http://127.0.0.1:7420 or https://chat.example.com, not %.100q", config.URL)
	}
	if config.Token != "" && config.TokenSource != nil {
		return nil, errors.New("set Token or TokenSource, not both")
	}
	home := strings.TrimRight(config.URL, "/")
	return &Client{
		edges:  &edgeBook{home: home, stay: config.StayOnURL, current: home},
		http:   config.httpClient(),
		tls:    config.TLS,
		tokens: newTokenCache(config.Token, config.TokenSource),
	}, nil
}

func (c Config) httpClient() *http.Client {
	switch {
	case c.HTTPClient != nil:
		return c.HTTPClient
	case c.TLS == nil:
		return http.DefaultClient
	}
	return &http.Client{Transport: &http.Transport{
		Proxy:             http.ProxyFromEnvironment,
		TLSClientConfig:   c.TLS.Clone(),
		ForceAttemptHTTP2: true,
		IdleConnTimeout:   protocol.IdleTimeout,
	}}
}

// URL returns the base URL that the client was configured with.
func (c *Client) URL() string { return c.edges.home }

// request is one REST call.
type request struct {
	method string
	path   string
	query  url.Values
	body   any
	// anonymous marks a route that takes no token.
	anonymous bool
	// unrepeatable marks a call that would take effect twice if it were repeated.
	unrepeatable bool
	// resumes marks a later step of a transfer, which outlasts a link that is down.
	resumes bool
}

// noAnswerError is a failure of the network, or of a proxy, rather than a refusal.
type noAnswerError struct{ error }

func (e noAnswerError) Unwrap() error { return e.error }

// call makes a request, with retries, and decodes its answer.
func call[T any](ctx context.Context, c *Client, r request) (T, error) {
	return retry(ctx, c, r, func(base, token string) (T, error) { return callWatched[T](ctx, c, base, r, token) })
}

// retry calls try until it works, or until what r allows is used up.
func retry[T any](ctx context.Context, c *Client, r request, try func(base, token string) (T, error)) (T, error) {
	var (
		began      = time.Now()
		answer     T
		refused    error
		unanswered int
		renewed    bool
		pause      = backoff{limit: maxRESTBackoff}
	)
	for {
		token, err := c.tokenFor(ctx, r)
		if err != nil {
			return answer, err
		}
		base := c.edges.base()
		if answer, err = try(base, token); err == nil {
			return answer, nil
		}
		if ctx.Err() != nil {
			return answer, gaveUp(ctx, refused)
		}
		refusal, wasRefused := errors.AsType[*protocol.Error](err)
		_, isNoAnswer := errors.AsType[noAnswerError](err)
		moved := (isNoAnswer || blamesEdge(err)) && c.relocate(ctx, base)
		switch {
		case wasRefused && wantsNewToken(refusal) && c.tokens.renewable() && !renewed:
			c.tokens.discard(token)
			renewed = true
			continue
		case r.resumes && (time.Since(began) > resumePatience || protocol.HasCode(err, protocol.CodeStorageFull)):
			return answer, err
		case r.resumes && isNoAnswer:
			refused = err
		case wasRefused && refusal.Retryable() && (!r.unrepeatable || refusal.Code == protocol.CodeRateLimited):
			refused = err
		case isNoAnswer && (!r.unrepeatable || neverSent(err)) && unanswered+1 < maxUnanswered:
			unanswered++
		default:
			return answer, err
		}
		if !sleep(ctx, pause.before(err, moved), nil) {
			return answer, gaveUp(ctx, err)
		}
	}
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*protocol.Error](err)
	return refused
}

// blamesEdge reports whether err is a refusal that another edge might not give.
func blamesEdge(err error) bool {
	return protocol.HasCode(err, protocol.CodeShuttingDown) || protocol.HasCode(err, protocol.CodeUnavailable)
}

// neverSent reports whether a request failed before it had a connection.
func neverSent(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}

func (c *Client) tokenFor(ctx context.Context, r request) (string, error) {
	if r.anonymous {
		return "", nil
	}
	return c.tokens.get(ctx)
}

// gaveUp is the error of a retry loop whose context ended. The last failure says
// more than the context does, so both are in the chain.
func gaveUp(ctx context.Context, last error) error {
	if last == nil {
		return ctx.Err()
	}
	return fmt.Errorf("%w; gave up: %w", last, ctx.Err())
}

func callOnce[T any](ctx context.Context, c *Client, base string, r request, token string) (T, error) {
	var answer T
	httpRequest, err := newRequest(ctx, base, r, token)
	if err != nil {
		return answer, err
	}
	response, err := c.http.Do(httpRequest)
	if err != nil {
		return answer, noAnswerError{err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes))
	if err != nil {
		return answer, noAnswerError{fmt.Errorf("%s %s: read the answer: %w", r.method, r.path, err)}
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return answer, failure(r, response.StatusCode, body)
	}
	if err := protocol.Unmarshal(body, &answer); err != nil {
		return answer, fmt.Errorf("%s %s: the answer is not a Dunlin server's: %w", r.method, r.path, err)
	}
	return answer, nil
}

func newRequest(ctx context.Context, base string, r request, token string) (*http.Request, error) {
	target := base + r.path
	if isBackground(ctx) {
		r.query = inBackground(r.query)
	}
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	var body []byte
	if r.body != nil {
		var err error
		if body, err = encode(r.body); err != nil {
			return nil, err
		}
	}
	httpRequest, err := http.NewRequestWithContext(ctx, r.method, target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if r.body != nil {
		httpRequest.Header.Set("Content-Type", "application/json")
	}
	if token != "" {
		httpRequest.Header.Set("Authorization", "Bearer "+token)
	}
	return httpRequest, nil
}

// encode refuses what has no JSON form as the server would.
func encode(request any) ([]byte, error) {
	data, err := protocol.Marshal(request)
	if err != nil {
		return nil, protocol.Errorf(protocol.CodeMalformed, "the request is not valid JSON in UTF-8: %v", err)
	}
	return data, nil
}

// failure turns an answer that is not a success into an error.
func failure(r request, status int, body []byte) error {
	var refusal protocol.Error
	if protocol.Unmarshal(body, &refusal) == nil && refusal.Code != "" {
		refusal.Status = status
		return &refusal
	}
	err := fmt.Errorf("%s %s: %d %s, and not from a Dunlin server", r.method, r.path, status, http.StatusText(status))
	if status >= http.StatusInternalServerError {
		return noAnswerError{err}
	}
	return err
}
