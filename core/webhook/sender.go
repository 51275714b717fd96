package webhook

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	secretBytes = 32
	// rotationGrace is how long requests are still signed with a secret that was replaced.
	rotationGrace = 24 * time.Hour
)

func newSecret() string {
	key := make([]byte, secretBytes)
	_, _ = rand.Read(key) // it cannot fail
	return "whsec_" + base64.StdEncoding.EncodeToString(key)
}

// rotated returns secrets with next as the current one. Repeating it changes nothing.
func rotated(secrets workspace.Secrets, next string, now time.Time) workspace.Secrets {
	if secrets.Current == next {
		return secrets
	}
	return workspace.Secrets{Current: next, Previous: secrets.Current, PreviousUntil: protocol.TSOf(now.Add(rotationGrace))}
}

// signed is a request as Standard Webhooks defines it.
type signed struct {
	url     string
	secrets workspace.Secrets
	id      string
	payload any
}

// post makes one attempt. The caller closes the response's body.
func (s *Service) post(ctx context.Context, r signed) (*http.Response, error) {
	body, err := protocol.Marshal(r.payload)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	secrets := []string{r.secrets.Current}
	if s.now() < r.secrets.PreviousUntil {
		secrets = append(secrets, r.secrets.Previous)
	}
	// The receiver compares the timestamp with the real time, so it is not the core's clock.
	at, signatures := time.Now(), make([]string, len(secrets))
	for i, secret := range secrets {
		signer, err := standardwebhooks.NewWebhook(secret)
		if err == nil {
			signatures[i], err = signer.Sign(r.id, at, body)
		}
		if err != nil {
			return nil, err
		}
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Dunlin")
	request.Header.Set(standardwebhooks.HeaderWebhookID, r.id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(at.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	// With this key present, and so not sent, net/http repeats a request that met a
	// connection which the receiver had just closed.
	request.Header["Idempotency-Key"] = nil
	return s.client.Do(request)
}
