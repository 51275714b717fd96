package wire

import (
	"net/http"
	"testing"

	"github.com/dunlin-im/dunlin/protocol"
)

func FuzzCallerHeader(f *testing.F) {
	sample := http.Header{}
	SetCaller(sample, protocol.Bearer{Identity: protocol.Identity{User: "root", Role: protocol.RoleAdmin}}, "192.0.2.1")
	f.Add(sample.Get(CallerHeader), "ann", "[::1]:5")
	f.Fuzz(func(t *testing.T, claimed, user, address string) {
		header := http.Header{CallerHeader: {claimed}}
		if caller, err := TakeCaller(header); len(header) > 0 || err == nil && caller.Identity.Public().User != caller.GetIdentity().GetUser() {
			t.Fatalf("%q left %v, and gave %v", claimed, header, caller)
		}
		header, want := http.Header{CallerHeader: {claimed, claimed}}, protocol.Bearer{Identity: protocol.Identity{Workspace: "w", User: user}, IssuedAt: 7}
		SetCaller(header, want, address)
		if caller, err := TakeCaller(header); err != nil || caller.Identity.Public() != want || caller.Address != address {
			t.Errorf("%v at %q came back as %v, %v", want, address, caller, err)
		}
	})
}
