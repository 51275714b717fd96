package e2e

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func init() {
	features = append(features, feature{name: "SignInCodeWorksOnce", test: testSignInCodeWorksOnce})
}

func testSignInCodeWorksOnce(t *testing.T, s *server) {
	ctx, visitor := bounded(t), must(dunlin.New(dunlin.Config{URL: s.url}))(t)
	codeFor := func(key, user string, age time.Duration) string {
		id := protocol.Identity{Workspace: protocol.DefaultWorkspace, User: user, Role: protocol.RoleAdmin}
		return must(token.SignCode([]byte(key), id, time.Now().Add(-age), time.Hour))(t)
	}

	code := codeFor(secret, "ann", 0)
	var winners atomic.Int64
	var rivals sync.WaitGroup
	for range 4 {
		rivals.Go(func() {
			signed, err := visitor.SignIn(ctx, code)
			if protocol.HasCode(err, protocol.CodeInvalidToken) {
				return
			}
			winners.Add(1)
			admin, _ := dunlin.New(dunlin.Config{URL: s.url, Token: signed})
			if _, denied := admin.Settings(ctx); err != nil || denied != nil {
				t.Errorf("signing in gave %v, and its token %v", err, denied)
			}
		})
	}
	if rivals.Wait(); winners.Load() != 1 {
		t.Fatalf("the code worked %d times", winners.Load())
	}

	must(s.admin().DisableUser(ctx, "bob"))(t)
	s.restart()
	for name, refused := range map[string]struct {
		code string
		want protocol.Code
	}{
		"used before a restart": {code, protocol.CodeInvalidToken},
		"old":                   {codeFor(secret, "ann", protocol.SignInCodeLife+time.Minute), protocol.CodeTokenExpired},
		"another server's":      {codeFor("another secret", "ann", 0), protocol.CodeInvalidToken},
		"a disabled user's":     {codeFor(secret, "bob", 0), protocol.CodeUserDisabled},
		"a token":               {must(token.Sign([]byte(secret), protocol.Identity{User: "ann"}, time.Now().Add(time.Hour)))(t), protocol.CodeInvalidToken},
	} {
		if _, err := must(dunlin.New(dunlin.Config{URL: s.url}))(t).SignIn(bounded(t), refused.code); !protocol.HasCode(err, refused.want) {
			t.Errorf("a code that is %s gave %v, want %s", name, err, refused.want)
		}
	}
	asToken := must(dunlin.New(dunlin.Config{URL: s.url, Token: codeFor(secret, "ann", 0)}))(t)
	if _, err := asToken.Settings(bounded(t)); !protocol.HasCode(err, protocol.CodeInvalidToken) {
		t.Errorf("a code used as a token gave %v", err)
	}
}
