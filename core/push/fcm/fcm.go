// Package fcm sends pushes through the HTTP v1 API of Firebase Cloud Messaging.
//
// It makes the one REST call itself. Firebase's Admin SDK would link some fifty modules
// for it, and retries inside a send, with text that may have been deleted meanwhile.
package fcm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	gojwt "github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/jwt"

	"github.com/dunlin-im/dunlin/core/push/provider"
	"github.com/dunlin-im/dunlin/internal/netguard"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	scope = "https://www.googleapis.com/auth/firebase.messaging"
	// maxPayloadBytes is FCM's limit on a message's keys and values. Holding the whole
	// request to it leaves room for what FCM adds on the way to Apple.
	maxPayloadBytes = 4096
	maxTokenBytes   = 1024
	// signInTimeout bounds the fetch of an access token, which no one send owns.
	signInTimeout = 5 * time.Second
	maxIdle       = 64
)

// Config is the operator's account with Google.
type Config struct {
	URL string
	// Credentials is the content of a service account's JSON key file.
	Credentials []byte
}

type serviceAccount struct {
	ProjectID    string `json:"project_id"`
	ClientEmail  string `json:"client_email"`
	PrivateKey   string `json:"private_key"`
	PrivateKeyID string `json:"private_key_id"`
	TokenURI     string `json:"token_uri"`
}

// Provider is a [provider.Provider].
type Provider struct {
	url    string
	client *http.Client
	tokens oauth2.TokenSource
	// turn is taken to ask tokens, whose own lock no context can interrupt.
	turn chan struct{}
}

// New checks the credentials, and makes no connection.
func New(config Config) (*Provider, error) {
	var account serviceAccount
	if err := protocol.Unmarshal(config.Credentials, &account); err != nil || account.ProjectID == "" || account.ClientEmail == "" || account.TokenURI == "" {
		return nil, errors.New("the FCM credentials are not a service account's JSON key, with project_id, client_email and token_uri")
	}
	if _, err := gojwt.ParseRSAPrivateKeyFromPEM([]byte(account.PrivateKey)); err != nil {
		return nil, fmt.Errorf("read private_key in the FCM credentials: %w", err)
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: maxIdle, IdleConnTimeout: time.Minute}
	signIn := jwt.Config{
		Email: account.ClientEmail, PrivateKey: []byte(account.PrivateKey), PrivateKeyID: account.PrivateKeyID,
		TokenURL: account.TokenURI, Scopes: []string{scope},
	}
	return &Provider{
		url:    strings.TrimSuffix(config.URL, "/") + "/v1/projects/" + url.PathEscape(account.ProjectID) + "/messages:send",
		client: &http.Client{Transport: transport},
		turn:   make(chan struct{}, 1),
		tokens: signIn.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Transport: transport, Timeout: signInTimeout})),
	}, nil
}

// Check implements [provider.Provider].
func (*Provider) Check(address protocol.PushAddress) (protocol.PushAddress, error) {
	unusual := func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' }
	if address.Token == "" || len(address.Token) > maxTokenBytes || strings.ContainsFunc(address.Token, unusual) || address.Subscription != nil {
		return address, protocol.Errorf(protocol.CodeInvalidArgument, "fcm takes a token of 1 to %d ASCII characters with no spaces or quotes, and no subscription", maxTokenBytes)
	}
	return address, nil
}

func (p *Provider) accessToken(ctx context.Context) (*oauth2.Token, error) {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return p.tokens.Token()
}

// Send implements [provider.Provider].
func (p *Provider) Send(ctx context.Context, to protocol.PushAddress, push protocol.Push) provider.Result {
	body, err := provider.Fit(push, maxPayloadBytes, func(push protocol.Push) ([]byte, error) { return encode(to.Token, push) })
	if err != nil {
		return provider.Result{Outcome: provider.Refused, Reason: err.Error()}
	}
	access, err := p.accessToken(ctx)
	if err != nil {
		return provider.Result{Outcome: provider.Retry, Reason: fmt.Sprintf("%.200v", err), Wait: leastWait}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url, bytes.NewReader(body))
	if err != nil {
		return provider.Result{Outcome: provider.Refused, Reason: err.Error()}
	}
	request.Header.Set("Content-Type", "application/json")
	access.SetAuthHeader(request)
	response, err := p.client.Do(request)
	if err != nil {
		return provider.Result{Outcome: provider.Retry, Reason: netguard.Explain(err), Wait: leastWait}
	}
	defer response.Body.Close()
	return judge(response)
}

// Close implements [provider.Provider].
func (p *Provider) Close() { p.client.CloseIdleConnections() }
