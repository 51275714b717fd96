package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func init() {
	features = append(features, feature{name: "ConsoleFigures", test: testConsoleFigures})
}

// testConsoleFigures checks what the server reports for the admin console to draw.
func testConsoleFigures(t *testing.T, s *server) {
	ctx, admin, alice := bounded(t), s.admin(), s.member("alice")
	channels, began := []string{"a", "b", "c", "d"}, time.Now()
	for _, id := range channels {
		s.create(protocol.KindPublic, id, "alice")
		alice.say(id, "hello")
	}
	var messages, waited int64
	for _, shard := range must(admin.Status(ctx))(t).Shards {
		messages, waited = messages+shard.Messages, waited+shard.AckWaitUS
	}
	if messages != int64(len(channels)) || waited <= 0 || waited > time.Since(began).Microseconds() {
		t.Errorf("status counts %d messages that waited %d µs; %d were sent in %v", messages, waited, len(channels), time.Since(began))
	}

	admin.want(http.StatusOK, "PATCH /v1/admin/retention", `{"kind":"public","delete_after":"5y"}`)
	admin.want(http.StatusOK, "PATCH /v1/admin/retention", `{"channel_id":"a","delete_after":"7y"}`)
	for range 2 { // asking must not unset anything
		got := must(admin.Retention(ctx, dunlin.RetentionQuery{ChannelID: "a"}))(t)
		if got.Terms.DeleteAfter.String() != "2555d" || got.Inherited.DeleteAfter.String() != "1825d" {
			t.Errorf("the channel has %+v, and inherits %+v", got.Terms, got.Inherited)
		}
	}
}
