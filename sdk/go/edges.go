package dunlin

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// maxKnownEdges bounds the edges that a client remembers, and those that it probes.
	maxKnownEdges = 12
	// probeTimeout bounds a look at whether edges are ready.
	probeTimeout = 4 * time.Second
	// suspectAfter is how long a REST call has no answer before its edge is probed.
	suspectAfter = 2 * time.Second
)

// edgeBook is the base URLs that a client may call.
type edgeBook struct {
	// home is Config.URL. If stay is set, no other is ever known.
	home string
	stay bool
	// relocating is held while REST looks for another edge.
	relocating sync.Mutex

	mu      sync.Mutex // guards the fields below
	current string     // where REST calls go
	others  []string
}

func (b *edgeBook) base() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.current
}

func (b *edgeBook) use(base string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.current = base
}

func (b *edgeBook) hasOthers() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.others) > 0
}

// startingWith returns first, then home, then the others.
func (b *edgeBook) startingWith(first string) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	rest := slices.DeleteFunc(append([]string{b.home}, b.others...), func(base string) bool { return base == first })
	return append([]string{first}, rest...)
}

// admits keeps a token that was meant for TLS from being sent without it.
func (b *edgeBook) admits(edge protocol.Edge) bool {
	return !hasScheme(b.home, "https") || hasScheme(edge.URL, "https") && hasScheme(edge.WebSocketURL, "wss")
}

func hasScheme(url, scheme string) bool { return strings.HasPrefix(strings.ToLower(url), scheme+"://") }

func (b *edgeBook) isHome(edge protocol.Edge) bool { return strings.EqualFold(edge.URL, b.home) }

// learn remembers a list, and returns those of its edges that the client may use. A
// list of one adds to what is known, since it may be from an edge that is cut off.
func (b *edgeBook) learn(listed []protocol.Edge) []protocol.Edge {
	usable := slices.DeleteFunc(slices.Clone(listed), func(edge protocol.Edge) bool { return !b.admits(edge) })
	if b.stay {
		return usable
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(usable) > 1 {
		b.others = nil
	}
	for _, edge := range variety(usable) {
		if edge.URL != "" && !b.isHome(edge) && !slices.Contains(b.others, edge.URL) {
			b.others = append(b.others, edge.URL)
		}
	}
	b.others = b.others[max(len(b.others)-maxKnownEdges, 0):]
	return usable
}

func edgesRequest() request {
	return request{method: http.MethodGet, path: protocol.EdgesPath, anonymous: true}
}

// listing is the usable edges, and the base URL that gave them.
type listing struct {
	from  string
	edges []protocol.Edge
}

// listEdges asks home, and the other known edges if it is slow or fails.
func (c *Client) listEdges(ctx context.Context) (listing, error) {
	return race(ctx, c.edges.startingWith(c.edges.home), func(ctx context.Context, base string) (listing, error) {
		list, err := callOnce[protocol.EdgeList](ctx, c, base, edgesRequest(), "")
		if err != nil {
			return listing{}, err
		}
		usable := c.edges.learn(list.Edges)
		switch {
		case len(list.Edges) == 0:
			err = fmt.Errorf("%s%s lists no edge", base, protocol.EdgesPath)
		case len(usable) == 0:
			err = fmt.Errorf("%s%s lists no edge that has TLS", base, protocol.EdgesPath)
		}
		return listing{base, usable}, err
	}, nil)
}

// relocate moves REST calls from an edge that has failed one, unless it turns out to
// be ready or no other is. It reports whether they now go elsewhere.
func (c *Client) relocate(ctx context.Context, from string) bool {
	book := c.edges
	if book.hasOthers() && book.base() == from && book.relocating.TryLock() {
		defer book.relocating.Unlock()
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		ready, err := race(ctx, book.startingWith(from), func(ctx context.Context, base string) (string, error) {
			return base, c.check(ctx, base, protocol.ReadyPath)
		}, nil)
		if err == nil {
			book.use(ready)
		}
	}
	return book.base() != from
}

// callWatched is callOnce, but gives up on an edge that has gone silent. A long wait
// alone proves nothing, since some calls are slow.
func callWatched[T any](ctx context.Context, c *Client, base string, r request, token string) (T, error) {
	if c.socket != nil && !r.anonymous {
		return callOverSocket[T](ctx, c.socket, r) // which has a watchdog of its own
	}
	if r.unrepeatable || !c.edges.hasOthers() {
		return callOnce[T](ctx, c, base, r, token)
	}
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watcher.Go(func() {
		for sleep(ctx, suspectAfter, nil) {
			if c.relocate(ctx, base) {
				cancel(errSilent)
			}
		}
	})
	return callOnce[T](ctx, c, base, r, token)
}
