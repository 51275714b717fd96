package token_test

import (
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
)

func FuzzOpenCode(f *testing.F) {
	secret, now := []byte("a secret of thirty-two bytes or more"), time.Now()
	id := protocol.Identity{Workspace: "acme", User: "zoë", Role: protocol.RoleCompliance}
	code, err := token.SignCode(secret, id, now, time.Hour)
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range []string{code, "", code[1:], code[:len(code)-1], code + "A", "B" + code[1:]} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, given string) {
		opened, err := token.OpenCode(token.FixedSecret(secret), given, now)
		if given == code && err != nil || err == nil && opened.Identity != id {
			t.Errorf("OpenCode(%q) = %+v, %v", given, opened.Identity, err)
		}
	})
}
