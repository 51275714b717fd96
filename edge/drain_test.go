package edge

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

func TestDrainSendsClientsElsewhere(t *testing.T) {
	over(t, everyVariant, func(t *testing.T, f *fixture) {
		f.start()
		clients := []*client{f.signIn("alice"), f.signIn("bob"), f.dial()}
		if f.webTransport {
			clients[2].hello(tokenFor(t, "carol")) // the edge learns of a stream from its first bytes
		}
		var drain sync.WaitGroup
		drain.Go(func() { f.server.Drain(t.Context(), time.Hour) })
		for _, c := range clients {
			c.wantClose(protocol.CodeShuttingDown)
		}
		drain.Wait()
		f.core.awaitNoSessions()

		wantProblem(t, f.call(http.MethodGet, protocol.ReadyPath, ""), http.StatusServiceUnavailable, protocol.CodeShuttingDown)
		if got := f.call(http.MethodGet, "/v1/channels", "", "Authorization", "Bearer "+tokenFor(t, "alice")); got.status != http.StatusOK {
			t.Errorf("REST on a drained edge = %d %s", got.status, got.body)
		}
		late := f.dial()
		late.send(hello(tokenFor(t, "dave")))
		late.wantClose(protocol.CodeShuttingDown)
	})
}

func TestADrainThatIsCutShortLeavesItsSessions(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plainWS).start()
	alice := f.signIn("alice")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	f.server.Drain(ended, time.Hour)
	alice.wantWorking()
}
