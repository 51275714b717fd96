package chat

import (
	"bufio"
	"context"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// echoServer has one channel, "a", and stores every message but "forbidden".
func echoServer(t *testing.T) *dunlin.Client {
	channel := protocol.Channel{ID: "a", JoinedSeq: 1, Seq: 1}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case protocol.EdgesPath:
			protocol.WriteJSON(w, http.StatusOK, protocol.EdgeList{Edges: []protocol.Edge{{WebSocketURL: "ws://" + r.Host + protocol.ConnectPath}}})
		case protocol.ConnectPath:
			if conn, err := websocket.Accept(w, r, nil); err == nil {
				echo(t.Context(), conn, channel)
			}
		default:
			protocol.WriteJSON(w, http.StatusOK, channel)
		}
	}))
	t.Cleanup(server.Close)
	client, err := dunlin.New(dunlin.Config{URL: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func echo(ctx context.Context, conn *websocket.Conn, channel protocol.Channel) {
	stream := websocket.NetConn(ctx, conn, websocket.MessageText)
	defer stream.Close()
	write := func(frame any) {
		line, _ := protocol.AppendFrame(nil, frame)
		_, _ = stream.Write(line)
	}
	for lines := bufio.NewScanner(stream); lines.Scan(); {
		var frame protocol.SendFrame
		_ = protocol.Unmarshal(lines.Bytes(), &frame)
		switch {
		case frame.Type == protocol.TypeHello:
			write(protocol.ReadyFrame{Header: protocol.Header{Type: protocol.TypeReady}, UserID: "ann", Epoch: "e"})
		case frame.Type == protocol.TypeSync:
			write(protocol.SyncedFrame{Header: protocol.Header{Type: protocol.TypeSynced, ID: frame.ID}, NewChannels: []protocol.Channel{channel}})
		case frame.Text == "forbidden":
			write(protocol.NewErrorFrame(frame.ID, protocol.Errorf(protocol.CodeForbidden, "no")))
		case frame.Type == protocol.TypeSend:
			channel.Seq++
			write(protocol.AckFrame{Header: protocol.Header{Type: protocol.TypeAck, ID: frame.ID}, Seq: channel.Seq})
			write(said("a", channel.Seq, "ann", frame.Text).Event)
		}
	}
}

func TestLineMode(t *testing.T) {
	timestamp := regexp.MustCompile(`(?m)^[-0-9]+ [:0-9]+  `)
	for _, tt := range []struct {
		name, channel, in string
		json              bool
		want, wantErr     string
	}{
		{name: "lines are sent as they are", channel: "a", in: "\ufeffone\r\n\n/quit\n\x1b[2J", want: "ann: one\nann: /quit\nann: ␛[2J\n"},
		{name: "JSON", channel: "a", in: "é\u009b\n", json: true, want: `{"channel_id":"a","seq":2,"ts":"0.000002","user_id":"ann","text":"é\u009b"}` + "\n"},
		{name: "no input", channel: "a"},
		{name: "no channel", in: "hi\n", wantErr: "line 1: name the channel"},
		{name: "a refusal", channel: "a", in: "ok\n\nforbidden\n", wantErr: "line 3: no (forbidden)"},
		{name: "not UTF-8", channel: "a", in: "caf\xe9\n", wantErr: "line 1: text is not valid UTF-8"},
		{name: "an endless line", channel: "a", in: strings.Repeat("x", 2*protocol.MaxFrameBytes), wantErr: "line 1: it is longer than"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var out strings.Builder
			err := Run(t.Context(), Options{Client: echoServer(t), Channel: tt.channel, In: strings.NewReader(tt.in), Out: &out, JSON: tt.json})
			if tt.wantErr != "" {
				if err == nil || !strings.Contains(err.Error(), tt.wantErr) {
					t.Errorf("Run = %v, want %q", err, tt.wantErr)
				}
			} else if got := timestamp.ReplaceAllString(out.String(), ""); err != nil || got != tt.want {
				t.Errorf("printed %q with %v, want %q", got, err, tt.want)
			}
		})
	}
}
