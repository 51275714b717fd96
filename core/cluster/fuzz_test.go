package cluster

import (
	"testing"

	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

func FuzzForwardedCommand(f *testing.F) {
	f.Add(wire.Marshal(&Command{User: "ann", Post: &Post{Text: "hi", Blocks: [][]byte{[]byte("{}")}}}))
	for name := range commandsByName {
		f.Add(wire.Marshal(&Command{User: "ann", Name: name, Settings: []byte(`{"members_can_post":false}`), Fields: []byte(`{"Workspace":"other","Role":"admin","Caller":{"User":"root"}}`)}))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		var forwarded Command
		if forwarded.UnmarshalVT(message) != nil {
			return
		}
		command, err := decodeCommand("own", &forwarded)
		if err != nil {
			return
		}
		if got, want := command.Origin().Identity, (protocol.Identity{Workspace: "own", User: forwarded.User, Role: protocol.Role(forwarded.Role)}); got != want {
			t.Fatalf("the fields of %s made its caller %v, not %v", forwarded.Name, got, want)
		}
		again, err := encodeCommand(command)
		if err == nil {
			_, err = decodeCommand("own", again)
		}
		if err != nil {
			t.Errorf("a %T cannot be forwarded again: %v", command, err)
		}
	})
}
