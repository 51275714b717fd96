//go:build cluster

package clustertest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core/search/elastic"
	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/deploy/services"
	"github.com/dunlin-im/dunlin/deploy/services/servicestest"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const (
	reviser = "reviser"
	// Each of the reviser's messages has one of these words.
	draft, final = "draft", "final"
)

// The home region indexes through Kafka, and the other directly.
func TestSearchIndexEqualsHistoryAfterFaults(t *testing.T) {
	server, kafka := servicestest.Search(t, services.SearchOptions{}), servicestest.Kafka(t)
	cutters := map[*launcher.Node]*batchCutter{}
	c := startCluster(t, func(options *launcher.Options) {
		options.Configure = func(node *launcher.Node) {
			if node.Role != protocol.NodeCore {
				return
			}
			cutters[node] = newBatchCutter(t, server.URL())
			node.Flags = append(node.Flags, "--elasticsearch", cutters[node].URL)
			if node.Region == east {
				node.Flags = append(node.Flags, "--kafka", kafka.Address)
			}
		}
	})
	built := c.awaitIndexBuilt()
	l := c.startLoad(pinned)
	revised := slices.Concat(c.createChannels("revised", east, 4, []string{reviser}), c.createChannels("revised", west, 1, []string{reviser}))
	stopRevising := l.startRevising(revised)

	for _, core := range []*launcher.Node{c.Cores()[0], c.Cores()[2]} {
		cutters[core].cutNext(t)
		l.inject(core.Kill)
		check(t, core.Start())
		l.awaitHealth()
		l.awaitProgress()
	}

	began := l.inject(kafka.Kill)
	l.awaitProgress()
	check(t, kafka.Start(bounded(t)))
	l.logStall("kill -9 of Kafka", began)

	began = l.inject(server.Kill)
	l.awaitProgress()
	// The SDK retries until its context ends, and then gives the last refusal.
	briefly, cancel := context.WithTimeout(t.Context(), readTimeout)
	defer cancel()
	if _, err := l.client(l.edgeIn(east), lurker).SearchPage(briefly, protocol.SearchRequest{Query: draft}); !protocol.HasCode(err, protocol.CodeUnavailable) {
		t.Errorf("with no search server, a search gave %v", err)
	}
	check(t, server.Start(bounded(t)))
	l.logStall("kill -9 of the search server", began)

	stopRevising()
	l.verify()
	ended := time.Now()
	channels := slices.Concat(l.busy, l.quiet, revised)
	finals := l.awaitIndexEqualsHistory(server.URL(), east, channels) + l.awaitIndexEqualsHistory(server.URL(), west, channels)
	t.Logf("the indices had caught up %v after the load ended", since(ended))
	page := must(l.client(l.edgeIn(west), reviser).SearchPage(bounded(t), protocol.SearchRequest{Query: final}))(t)
	if page.Total != finals || finals == 0 || len(page.MissingRegions) > 0 {
		t.Errorf("a search of both regions counts %d, and misses %v; history has %d", page.Total, page.MissingRegions, finals)
	}
	if after := c.awaitIndexBuilt(); !slices.Equal(after, built) {
		t.Errorf("an index was rebuilt, which would hide a loss: they began at %v, and now at %v", built, after)
	}
}

// batchCutter passes one core's requests to the search server.
type batchCutter struct {
	*httptest.Server
	armed, cut atomic.Bool
}

func newBatchCutter(t *testing.T, server string) *batchCutter {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(server))(t))
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	b := &batchCutter{}
	b.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		// A document takes two lines.
		lines := slices.Collect(bytes.Lines(body))
		cutting := r.URL.Path == "/_bulk" && len(lines) >= 4 && b.armed.CompareAndSwap(true, false)
		if cutting {
			body, w = bytes.Join(lines[:len(lines)/4*2], nil), httptest.NewRecorder()
		}
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		proxy.ServeHTTP(w, r)
		if cutting {
			b.cut.Store(true)
			<-r.Context().Done()
		}
	}))
	t.Cleanup(b.Close)
	return b
}

// cutNext returns once the server has half of a batch, whose sender waits for an answer
// that never comes.
func (b *batchCutter) cutNext(t *testing.T) {
	t.Helper()
	b.armed.Store(true)
	await(t, "the core to write a batch", func() error {
		if !b.cut.Load() {
			return errors.New("it has not")
		}
		return nil
	})
}

// awaitIndexBuilt returns when each region's latest rebuild began, once all have ended.
func (c *cluster) awaitIndexBuilt() (began []protocol.TS) {
	c.t.Helper()
	operator := must(c.Admin(c.edgeIn(east), protocol.DefaultWorkspace))(c.t)
	await(c.t, "the indices to be built", func() error {
		status, err := operator.ReindexStatus(c.t.Context())
		began = nil
		for _, region := range status.Regions {
			if !region.Rebuilding && region.StartedTS != 0 {
				began = append(began, region.StartedTS)
			}
		}
		if err == nil && len(began) != 2 {
			return fmt.Errorf("they are at %+v", status)
		}
		return err
	})
	return began
}

// startRevising sends drafts, and some time later edits or deletes each. What fails while
// the cluster is hurt is left as it is, since history decides what the index must have.
func (l *load) startRevising(channels []string) (stop func()) {
	ctx, cancel := context.WithCancel(l.t.Context())
	client := l.client(l.edgeIn(east), reviser)
	var revising sync.WaitGroup
	for _, channel := range channels {
		const delay = 5
		var sent []protocol.MessageRef
		revising.Go(func() {
			every(ctx, sendInterval, func() {
				// A call outlives a stop, or it could still change history afterwards.
				ctx := l.t.Context()
				result, err := client.Send(ctx, protocol.SendRequest{ChannelID: channel, Text: "a " + draft})
				if err != nil {
					return
				}
				sent = append(sent, protocol.MessageRef{ChannelID: channel, TS: result.TS})
				if older := len(sent) - delay; older >= 0 && older%3 == 0 {
					_, _ = client.Edit(ctx, sent[older], protocol.EditRequest{Text: new("the " + final)})
				} else if older >= 0 && older%3 == 1 {
					_, _ = client.Delete(ctx, sent[older])
				}
			})
		})
	}
	stop = func() {
		cancel()
		revising.Wait()
	}
	l.t.Cleanup(stop)
	return stop
}

// awaitIndexEqualsHistory asks the engine itself, because a search through a core would
// hide what the index should not have. It returns how many messages were edited.
func (l *load) awaitIndexEqualsHistory(server, region string, channels []string) (edited int) {
	l.t.Helper()
	engine := must(elastic.New(elastic.Config{URLs: []string{server}, Prefix: l.Keyspace(region)}))(l.t)
	defer engine.Close()
	await(l.t, "the index of "+region+" to equal history", func() error {
		// Each list has the messages with a word, and "" all of them.
		stored := map[string]map[place]bool{"": {}, draft: {}, final: {}}
		for _, channel := range channels {
			if regionOf(channel) != region {
				continue
			}
			for message, err := range l.admin(l.edgeIn(region)).Messages(bounded(l.t), channel, dunlin.MessageQuery{Page: dunlin.Page{Limit: protocol.MaxPageItems}}) {
				check(l.t, err)
				for word, places := range stored {
					if !message.Deleted && strings.Contains(message.Text, word) {
						places[place{channel, message.Seq}] = true
					}
				}
			}
		}
		edited = len(stored[final])
		for word, want := range stored {
			if got, err := l.indexed(engine, word); err != nil {
				return err
			} else if !maps.Equal(got, want) {
				return fmt.Errorf("it has %d messages with %q, and history %d", len(got), word, len(want))
			}
		}
		l.t.Logf("the index of %s has %d messages, of which %d were edited", region, len(stored[""]), edited)
		return nil
	})
	return edited
}

type place struct {
	channel string
	seq     uint64
}

func (l *load) indexed(engine index.Engine, word string) (map[place]bool, error) {
	request := &index.Request{Workspace: l.workspace, Query: index.All{}, Limit: 2000}
	if word != "" {
		request.Query = index.Phrase(index.Join(word))
	}
	places := map[place]bool{}
	for {
		page, err := engine.Search(l.t.Context(), request)
		if err != nil || len(page.Hits) == 0 {
			return places, err
		}
		for _, hit := range page.Hits {
			places[place{hit.Channel, hit.Seq}] = true
		}
		request.After = &page.Hits[len(page.Hits)-1]
	}
}
