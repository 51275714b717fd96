package rest

import (
	"testing"

	"github.com/dunlin-im/dunlin/core/socket"
	"github.com/dunlin-im/dunlin/protocol"
)

func TestRepeatedCallRunsOnlyIfThatIsHarmless(t *testing.T) {
	byID := make(map[string]route)
	for _, r := range routes() {
		byID[r.id] = r
		if refused := fitsSocket(r, &socket.Call{}) != nil; refused != (r.serve == nil || r.anonymous || r.fromEdge) {
			t.Errorf("%s over the socket: refused is %t", r.id, refused)
		}
	}
	for id, refused := range map[string]bool{"listChannels": false, "sendMessage": false, "setProfile": false, "createChannel": true} {
		if err := fitsSocket(byID[id], &socket.Call{Again: true}); byID[id].id == "" || protocol.HasCode(err, protocol.CodeUnavailable) != refused {
			t.Errorf("%s, repeated, gave %v", id, err)
		}
	}
}
