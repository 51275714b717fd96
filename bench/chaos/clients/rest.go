package clients

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/dunlin-im/dunlin/bench/chaos/history"
	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// callTimeout outlasts most faults, so that a woken node's answer is heard.
	callTimeout              = 30 * time.Second
	retryPause, longestPause = 300 * time.Millisecond, 4 * time.Second
)

// turn is one goroutine's use of the cluster. Each call picks an edge.
type turn struct {
	*Clients
	random *rand.Rand
}

func (c *Clients) newTurn(random *rand.Rand) *turn { return &turn{c, random} }

// fork returns a turn for another goroutine.
func (t *turn) fork() *turn { return t.newTurn(rand.New(rand.NewPCG(t.random.Uint64(), 0))) }

// request is a REST call. A body of bytes goes as it is, and any other as JSON.
type request struct {
	as           protocol.Identity
	method, path string
	body         any
}

func get(as protocol.Identity, format string, args ...any) request {
	return request{as: as, method: http.MethodGet, path: fmt.Sprintf(format, args...)}
}

func post(as protocol.Identity, path string, body any) request {
	return request{as, http.MethodPost, path, body}
}

// ask makes one request, and records it as call, in which note has put what the checker needs
// of a good answer. An answer of bytes is the body as it came.
func ask[T any](ctx context.Context, t *turn, call history.Call, r request, note func(*history.Call, *T)) (answer T, _ error) {
	edge := pick(t.random, t.edges)
	call.User, call.Edge, call.Began = r.as.User, edge.Name, t.record.Now()
	body, err := t.exchange(ctx, edge, r)
	if raw, wanted := any(&answer).(*[]byte); wanted {
		*raw = body
	} else if err == nil {
		err = protocol.Unmarshal(body, &answer)
	}
	if err == nil && note != nil {
		note(&call, &answer)
	}
	t.finish(&call, err)
	return answer, err
}

func noteSent(call *history.Call, sent *protocol.Sent) { call.Seq, call.TS = sent.Seq, sent.TS }

// finish records how a call ended.
func (c *Clients) finish(call *history.Call, err error) {
	call.Outcome = history.OK
	if err != nil {
		call.Outcome, call.Error = history.Unknown, err.Error()
	}
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		call.Code = refusal.Code
	}
	if refused(err) {
		call.Outcome = history.Refused
	}
	c.record.Add(call)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest = max(c.latest, call.TS)
}

// refused reports whether err says that a call did nothing, and that a repeat would not either.
func refused(err error) bool {
	refusal, ok := errors.AsType[*protocol.Error](err)
	return ok && !refusal.Retryable() && refusal.Code.Info().Status < http.StatusInternalServerError
}

func (c *Clients) exchange(ctx context.Context, edge *launcher.Node, r request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	token, err := c.cluster.Token(r.as)
	body, raw := r.body.([]byte)
	if err == nil && !raw && r.body != nil {
		body, err = protocol.Marshal(r.body)
	}
	if err != nil {
		return nil, err
	}
	sent, err := http.NewRequestWithContext(ctx, r.method, edge.URL()+r.path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	sent.Header.Set("Authorization", "Bearer "+token)
	response, err := c.http.Do(sent)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil || response.StatusCode < http.StatusMultipleChoices {
		return body, err
	}
	refusal := new(protocol.Error)
	if err := protocol.Unmarshal(body, refusal); err != nil {
		return nil, fmt.Errorf("%s: %w", response.Status, err)
	}
	return nil, refusal
}

// persist calls try until its outcome is known, or ctx ends.
func persist(ctx context.Context, try func() error) error {
	for failures := 1; ; failures++ {
		err := try()
		if err == nil || refused(err) {
			return err
		}
		if ended := command.Sleep(ctx, retry.Backoff(retryPause, longestPause, failures)); ended != nil {
			return errors.Join(ended, err)
		}
	}
}

// insist is ask, until the outcome is known.
func insist[T any](ctx context.Context, t *turn, call history.Call, r request, note func(*history.Call, *T)) (answer T, err error) {
	err = persist(ctx, func() (err error) {
		answer, err = ask(ctx, t, call, r, note)
		return err
	})
	if err != nil {
		err = fmt.Errorf("%s %s: %w", r.method, r.path, err)
	}
	return answer, err
}

// order is insist, for a call whose answer does not matter.
func (t *turn) order(ctx context.Context, call history.Call, r request) error {
	_, err := insist[[]byte](ctx, t, call, r, nil)
	return err
}

// inTurn runs steps until one fails.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// complain records an error that no fault explains, unless the run is ending.
func (c *Clients) complain(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		c.record.Add(&history.Call{Op: history.Failure, Error: err.Error()})
	}
}
