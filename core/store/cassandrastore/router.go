package cassandrastore

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/gocql/gocql"
)

// suspicion is how long a node that did not answer is asked only as a last resort.
// The driver takes far longer than a statement's timeout to give up on a silent node.
const suspicion = 20 * time.Second

// router sends a request to a replica of its partition, and steers around silent nodes.
type router struct {
	gocql.HostSelectionPolicy

	mu       sync.RWMutex // guards suspects
	suspects map[*gocql.HostInfo]time.Time
}

func newRouter(datacenter string) *router {
	return &router{
		HostSelectionPolicy: gocql.TokenAwareHostPolicy(gocql.DCAwareRoundRobinPolicy(datacenter)),
		suspects:            make(map[*gocql.HostInfo]time.Time),
	}
}

type partitionKey struct{}

// towards routes the requests made with the context to a partition. Left to itself, the
// driver asks some node how to route each statement, and can cache a failure for good.
func towards(ctx context.Context, partition key) context.Context {
	return context.WithValue(ctx, partitionKey{}, partition)
}

type routedQuery struct{ gocql.ExecutableQuery }

func (q routedQuery) GetRoutingKey() ([]byte, error) {
	partition, _ := q.Context().Value(partitionKey{}).(key)
	return partition, nil
}

// Pick gives the hosts in the token-aware order, with the suspects moved to the end.
func (r *router) Pick(query gocql.ExecutableQuery) gocql.NextHost {
	if query != nil {
		query = routedQuery{query}
	}
	next := r.HostSelectionPolicy.Pick(query)
	var passedOver []gocql.SelectedHost
	return func() gocql.SelectedHost {
		for host := next(); host != nil; host = next() {
			if !r.isSuspect(host.Info()) {
				return watchedHost{host, r}
			}
			passedOver = append(passedOver, host)
		}
		if len(passedOver) == 0 {
			return nil
		}
		// The suspect that failed longest ago is the likeliest to be back.
		slices.SortFunc(passedOver, func(a, b gocql.SelectedHost) int { return r.failedAt(a.Info()).Compare(r.failedAt(b.Info())) })
		host := passedOver[0]
		passedOver = passedOver[1:]
		return watchedHost{host, r}
	}
}

func (r *router) failedAt(host *gocql.HostInfo) time.Time {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.suspects[host]
}

func (r *router) isSuspect(host *gocql.HostInfo) bool {
	failed := r.failedAt(host)
	return !failed.IsZero() && time.Since(failed) < suspicion
}

type watchedHost struct {
	gocql.SelectedHost
	router *router
}

// Mark is told the outcome of each request. An error that the node sent is an answer.
func (h watchedHost) Mark(err error) {
	if err == nil {
		return
	}
	if _, answered := errors.AsType[gocql.RequestError](err); !answered {
		h.router.mu.Lock()
		defer h.router.mu.Unlock()
		h.router.suspects[h.Info()] = time.Now()
	}
}
