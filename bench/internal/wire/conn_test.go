package wire

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	"github.com/dunlin-im/dunlin/protocol"
)

// echo greets a client, and then sends each message back after a ping, with its frame doubled.
func echo(w http.ResponseWriter, r *http.Request) {
	conn, _, _, err := ws.UpgradeHTTP(r, w)
	if err != nil {
		return
	}
	defer conn.Close()
	for greeted := false; ; greeted = true {
		message, err := wsutil.ReadClientText(conn)
		if message = append(message, message...); !greeted {
			message = []byte(`{"type":"ready"}`)
		}
		if err != nil || wsutil.WriteServerMessage(conn, ws.OpPing, nil) != nil || wsutil.WriteServerText(conn, message) != nil {
			return
		}
	}
}

func TestFramesOfEachLengthComeBack(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(echo))
	defer server.Close()
	conn, err := Dial(t.Context(), server.URL, "token")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	for _, size := range []int{1, 124, 125, 1<<16 - 2, 1<<16 - 1} {
		want := strings.Repeat("x", size)
		if err := conn.Write([]byte(want + "\n")); err != nil {
			t.Fatal(err)
		}
		for range 2 {
			if got, err := conn.Next(); string(got) != want {
				t.Fatalf("a frame of %d bytes came back as %d: %v", size, len(got), err)
			}
		}
	}
}

func TestFields(t *testing.T) {
	frame := []byte(`{"type":"synced","text":"\"seq\":1","seq":42,"has_more":true}`)
	if seq := Number(After(frame, `"seq":`)); seq != 42 || !HasMore(frame) || !Is(frame, protocol.TypeSynced) || Is(frame, protocol.TypeSync) {
		t.Errorf("misread %s, with seq %d", frame, seq)
	}
}
