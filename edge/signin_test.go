package edge

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

func TestHelloOpensASession(t *testing.T) {
	over(t, everyVariant, func(t *testing.T, f *fixture) {
		id := protocol.Identity{Workspace: "acme", User: "alice", Role: protocol.RoleAdmin}
		c := f.start().dial()
		c.send(fmt.Sprintf(`{"device":"phone","id":7,"token":%q,"type":"hello"}`, sign(t, id, time.Hour)))

		ready := decode[protocol.ReadyFrame](t, c.wantType(protocol.TypeReady))
		if *ready.ID != 7 || ready.UserID != "alice" || ready.Workspace != "acme" || ready.Epoch != "epoch1" ||
			ready.ExpiresInMS <= 0 || ready.ExpiresInMS > time.Hour.Milliseconds() {
			t.Errorf("ready = %+v", ready)
		}
		if got := f.core.sessionOf("alice"); got.Identity != id || got.Device != "phone" {
			t.Errorf("the core got %+v", got)
		}
		c.hangUp()
		f.core.awaitNoSessions()
	})
}

func TestABadFirstFrameClosesOnlyItsConnection(t *testing.T) {
	forged, err := token.Sign([]byte("another secret"), protocol.Identity{User: "alice"}, time.Now().Add(time.Hour))
	check(t, err)
	unsigned, err := jwt.NewWithClaims(jwt.SigningMethodNone, jwt.MapClaims{"sub": "alice", "exp": time.Now().Add(time.Hour).Unix()}).
		SignedString(jwt.UnsafeAllowNoneSignatureType)
	check(t, err)
	cases := []struct {
		name, frame string
		want        protocol.Code
	}{
		{"not JSON", "hello", protocol.CodeMalformed},
		{"JSON that ends early", `{"type":"hello","token":`, protocol.CodeMalformed},
		{"invalid UTF-8", "{\"type\":\"hello\",\"token\":\"\xff\"}", protocol.CodeMalformed},
		{"nested too deeply", `{"type":"hello","x":` + strings.Repeat("[", 5000), protocol.CodeMalformed},
		{"an unknown field", `{"type":"hello","tokn":"x"}`, protocol.CodeMalformed},
		{"another frame", `{"type":"send"}`, protocol.CodeHelloRequired},
		{"a refresh", refresh(1, tokenFor(t, "alice")), protocol.CodeHelloRequired},
		{"too long", hello(strings.Repeat("x", protocol.MaxHelloBytes)), protocol.CodeTooLarge},
		{"a bad device", `{"type":"hello","token":"x","device":"\u0000"}`, protocol.CodeInvalidArgument},
		{"no token", `{"type":"hello"}`, protocol.CodeInvalidToken},
		{"a forged token", hello(forged), protocol.CodeInvalidToken},
		{"an unsigned token", hello(unsigned), protocol.CodeInvalidToken},
		{"an expired token", hello(sign(t, protocol.Identity{User: "alice"}, -time.Minute)), protocol.CodeTokenExpired},
	}
	over(t, everyVariant, func(t *testing.T, f *fixture) {
		bystander := f.start().signIn("bob")
		for _, tt := range cases {
			t.Run(tt.name, func(t *testing.T) {
				c := f.dial()
				c.t = t
				c.send(tt.frame, hello(tokenFor(t, "alice")), `{"type":"ping"}`)
				c.wantClose(tt.want)
			})
		}
		bystander.wantWorking()
		if n := f.core.openCount(); n != 1 {
			t.Errorf("%d sessions are open, want only the bystander's", n)
		}
	})
}

func TestAClientThatNeverSaysHelloIsClosed(t *testing.T) {
	over(t, everyVariant, func(_ *testing.T, f *fixture) {
		f.cfg.HelloTimeout = 500 * time.Millisecond
		f.start().dial().wantClose(protocol.CodeTimeout)
	})
}

func TestReadyLeadsDeliveriesThatCameDuringOpen(t *testing.T) {
	over(t, everyVariant, func(t *testing.T, f *fixture) {
		opening, release := make(chan relay.SessionID), make(chan struct{})
		f.core.onOpen = func(_ context.Context, s relay.Session) error {
			if s.User == "alice" {
				opening <- s.ID
				<-release
			}
			return nil
		}
		bob, alice := f.start().signIn("bob"), f.dial()
		large := frameOfSize(2 * protocol.MaxHelloBytes)
		alice.send(hello(tokenFor(t, "alice")), `"behind hello"`, large)
		id := <-opening
		alice.send(`"during open"`)
		f.core.deliver(`"early 1"`, id)
		f.core.deliver(`"early 2"`, id)
		bob.wantWorking() // the writers have had their chance, and nobody waits for alice
		close(release)

		alice.wantType(protocol.TypeReady)
		alice.want(`"early 1"`, `"early 2"`, `"behind hello"`, large, `"during open"`)
	})
}

func TestAFailedOpenClosesWithoutItsDeliveries(t *testing.T) {
	over(t, everyVariant, func(t *testing.T, f *fixture) {
		f.core.onOpen = func(_ context.Context, s relay.Session) error {
			f.core.deliver(`"early"`, s.ID)
			if s.User == "alice" {
				return protocol.Errorf(protocol.CodeOverloaded, "too busy")
			}
			return errors.New("a detail that clients must not see")
		}
		f.start()
		for user, want := range map[string]protocol.Code{"alice": protocol.CodeOverloaded, "bob": protocol.CodeInternal} {
			c := f.dial()
			c.send(hello(tokenFor(t, user)), `"behind hello"`)
			c.wantClose(want)
		}
	})
}

func TestAnOpenThatHangsTimesOut(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plainWS)
	f.cfg.HelloTimeout = 500 * time.Millisecond
	f.core.onOpen = func(ctx context.Context, _ relay.Session) error {
		<-ctx.Done()
		return ctx.Err()
	}
	c := f.start().dial()
	c.send(hello(tokenFor(t, "alice")))
	c.wantClose(protocol.CodeUnavailable)
}

func TestASecondHelloIsRefused(t *testing.T) {
	over(t, everyVariant, func(t *testing.T, f *fixture) {
		c := f.start().signIn("alice")
		c.send(fmt.Sprintf(`{"type":"hello","id":2,"token":%q}`, tokenFor(t, "bob")))
		c.wantError(2, protocol.CodeInvalidArgument)
		c.wantWorking()
	})
}

func TestExpiryClosesALiveConnectionUnlessItRefreshed(t *testing.T) {
	over(t, everyVariant, func(t *testing.T, f *fixture) {
		f.start()
		alice, bob := f.dial(), f.dial()
		alice.send(hello("alice for 500ms"), refresh(1, tokenFor(t, "alice")))
		alice.wantType(protocol.TypeReady)
		ack := decode[protocol.AckFrame](t, alice.wantType(protocol.TypeAck))
		if *ack.ID != 1 || ack.ExpiresInMS < time.Minute.Milliseconds() {
			t.Errorf("ack = %+v", ack)
		}

		bob.send(hello("bob for 500ms"), refresh(1, tokenFor(t, "alice")))
		bob.wantType(protocol.TypeReady)
		bob.wantError(1, protocol.CodeInvalidToken)
		bob.wantClose(protocol.CodeTokenExpired)

		alice.wantWorking() // her first token expired before bob's
	})
}

func TestABadRefreshLeavesTheOldToken(t *testing.T) {
	over(t, everyVariant, func(t *testing.T, f *fixture) {
		c := f.start().signIn("alice")
		for _, tt := range []struct {
			frame string
			want  protocol.Code
		}{
			{refresh(1, "garbage"), protocol.CodeInvalidToken},
			{refresh(1, "bob for 1ms"), protocol.CodeInvalidToken},
			{refresh(1, sign(t, protocol.Identity{User: "alice", Workspace: "other"}, time.Hour)), protocol.CodeInvalidToken},
			{refresh(1, sign(t, protocol.Identity{User: "alice", Role: protocol.RoleAdmin}, time.Hour)), protocol.CodeInvalidToken},
			{refresh(1, sign(t, protocol.Identity{User: "alice"}, -time.Hour)), protocol.CodeTokenExpired},
			{refresh(1, strings.Repeat("x", protocol.MaxHelloBytes)), protocol.CodeTooLarge},
			{`{"id":1,"type":"refresh","token":5}`, protocol.CodeMalformed},
		} {
			c.send(tt.frame)
			c.wantError(1, tt.want)
		}
		c.wantWorking()
	})
}

func TestSlowRefreshesAreBoundedAndHoldUpNothing(t *testing.T) {
	over(t, everyVariant, func(t *testing.T, f *fixture) {
		release, verifier := make(chan struct{}), f.cfg.Verifier
		f.cfg.Verifier = verifierFunc(func(ctx context.Context, raw string) (token.Claims, error) {
			if raw == "alice for 1h" {
				<-release
			}
			return verifier.Verify(ctx, raw)
		})
		c := f.start().signIn("alice")
		for id := range 5 {
			c.send(refresh(id, "alice for 1h"))
		}
		c.wantError(4, protocol.CodeRateLimited)
		c.wantWorking()
		close(release)
		for id := range int64(4) {
			if ack := decode[protocol.AckFrame](t, c.wantType(protocol.TypeAck)); *ack.ID != id {
				t.Fatalf("got the ack of refresh %d, want %d", *ack.ID, id)
			}
		}
	})
}
