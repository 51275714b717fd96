package elastic

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/internal/retry"
)

const (
	// maxBulkBytes is where one bulk request ends and the next begins.
	maxBulkBytes = 4 << 20
	// shardTimeout is how long the server waits for a shard that is not available.
	shardTimeout = 10 * time.Second
	// A write that is told to slow down waits, and longer each time. It fails after
	// maxPauses, or if it is asked to wait longer than longestPause.
	firstPause   = 100 * time.Millisecond
	longestPause = 30 * time.Second
	maxPauses    = 6
)

// document is what mappings.json describes.
type document struct {
	Workspace string      `json:"workspace"`
	Channel   string      `json:"channel"`
	Seq       uint64      `json:"seq"`
	TS        int64       `json:"ts"`
	Expires   int64       `json:"expires,omitzero"`
	Deleted   bool        `json:"deleted,omitzero"`
	Terms     index.Terms `json:"terms,omitzero"`
	Tags      []string    `json:"tags,omitempty"`
}

// action is one item of a bulk request. It has Index and its document, or Delete.
type action struct {
	Index  *actionTarget `json:"index,omitzero"`
	Delete *actionTarget `json:"delete,omitzero"`

	document *document
	period   string
}

type actionTarget struct {
	Index        string  `json:"_index"`
	ID           string  `json:"_id"`
	Version      *uint64 `json:"version,omitzero"`
	VersionType  string  `json:"version_type,omitzero"`
	RequireAlias bool    `json:"require_alias,omitzero"`
}

// documentID starts with a length, so that no two keys give the same one.
func documentID(key index.Key) string {
	return fmt.Sprintf("%d:%s/%s/%d", len(key.Workspace), key.Workspace, key.Channel, key.Seq)
}

// Write implements [index.Engine].
func (e *Engine) Write(ctx context.Context, g index.Generation, docs []index.Document) error {
	if len(docs) == 0 {
		return e.require(ctx, g)
	}
	actions := make([]action, len(docs))
	for i := range docs {
		d, period := &docs[i], docs[i].Period()
		actions[i] = action{
			Index: &actionTarget{
				Index: writeAlias(e.periodIndex(g, period)), ID: documentID(d.Key),
				Version: &d.Version, VersionType: "external", RequireAlias: true,
			},
			document: &document{
				Workspace: d.Workspace, Channel: d.Channel, Seq: d.Seq, TS: int64(d.TS), Expires: int64(d.Expires),
				Deleted: d.Deleted, Terms: d.Terms, Tags: d.Tags.Split(),
			},
			period: period,
		}
	}
	homeless, err := e.bulk(ctx, actions)
	if err != nil || len(homeless) == 0 {
		return err
	}
	var periods []string
	for _, each := range homeless {
		if !slices.Contains(periods, each.period) {
			periods = append(periods, each.period)
		}
	}
	if err := e.rollOver(ctx, g, periods); err != nil {
		return err
	}
	if homeless, err = e.bulk(ctx, homeless); err != nil || len(homeless) == 0 {
		return err
	}
	return cmp.Or(e.require(ctx, g), fmt.Errorf("the alias %s is missing", homeless[0].Index.Index))
}

// bulk takes each action, but returns those whose index does not exist. What the server
// is too busy for, it sends again after a pause.
func (e *Engine) bulk(ctx context.Context, actions []action) (homeless []action, err error) {
	for pauses := 0; len(actions) > 0; {
		body, count := encodeBulk(actions)
		outcomes, err := e.sendBulk(ctx, body, count)
		if err != nil {
			return nil, fmt.Errorf("write to the index: %w", err)
		}
		var again []action
		var busy *refusal
		for i, outcome := range outcomes {
			switch {
			case outcome.Status == http.StatusTooManyRequests:
				again, busy = append(again, actions[i]), outcome
			case outcome.Cause.Kind == kindNoIndex:
				homeless = append(homeless, actions[i])
			case outcome.Cause.Kind == kindConflict: // the index has this version, or a later one
			case outcome.Cause.Kind != "" || outcome.Status/100 != 2 && outcome.Status != http.StatusNotFound:
				return nil, fmt.Errorf("write to the index: %w", outcome)
			}
		}
		if busy == nil {
			actions, pauses = actions[count:], 0
			continue
		}
		if pauses == maxPauses || busy.retryAfter > longestPause {
			return nil, fmt.Errorf("write to the index: %w", busy)
		}
		retry.Sleep(ctx, max(retry.Backoff(firstPause, longestPause, pauses+1), busy.retryAfter), nil)
		actions, pauses = append(again, actions[count:]...), pauses+1
	}
	return homeless, nil
}

// encodeBulk encodes as many of the first actions as make one request.
func encodeBulk(actions []action) (body *bytes.Buffer, count int) {
	body = &bytes.Buffer{}
	lines := json.NewEncoder(body)
	for ; count < len(actions) && body.Len() < maxBulkBytes; count++ {
		// As in encode, nothing here can fail.
		_ = lines.Encode(actions[count])
		if d := actions[count].document; d != nil {
			_ = lines.Encode(d)
		}
	}
	return body, count
}

// sendBulk returns the outcome of each of count actions.
func (e *Engine) sendBulk(ctx context.Context, body *bytes.Buffer, count int) ([]*refusal, error) {
	var reply struct {
		Items []struct{ Index, Delete *refusal } `json:"items"`
	}
	request := esapi.BulkRequest{Body: body, Timeout: shardTimeout, FilterPath: []string{"items.*.status", "items.*.error"}}
	err := e.call(ctx, request, &reply)
	if refused, ok := errors.AsType[*refusal](err); ok && refused.Status == http.StatusTooManyRequests {
		return slices.Repeat([]*refusal{refused}, count), nil
	} else if err != nil {
		return nil, err
	}
	var outcomes []*refusal
	for _, item := range reply.Items {
		if outcome := cmp.Or(item.Index, item.Delete); outcome != nil {
			outcomes = append(outcomes, outcome)
		}
	}
	if len(outcomes) != count {
		return nil, fmt.Errorf("the search server answered for %d of %d documents", len(outcomes), count)
	}
	return outcomes, nil
}
