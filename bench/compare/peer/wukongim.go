//go:build linux

package peer

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/gobwas/ws"

	"github.com/dunlin-im/dunlin/bench/compare/load"
	"github.com/dunlin-im/dunlin/bench/internal/command"
)

// WuKongIM drives one node of version 3, with version 6 of its binary protocol over WebSocket.
// Version 2 has other settings, and this file would not keep it on loopback. The server encrypts
// each text that it delivers, so the label also travels as the client's number for the message.
type WuKongIM struct{ api string }

const wuKongConfig = `[node]
id = 1
data_dir = "data"
[cluster]
listen_addr = %[2]q
id = "compare"
nodes = [{ id = 1, addr = %[2]q }]
initial_slot_count = 10
hash_slot_count = 256
slot_replica_n = 1
[api]
listen_addr = %[3]q
external_tcp_addr = %[1]q
external_ws_addr = "ws://%[1]s"
[gateway]
listeners = [{ name = "ws", network = "websocket", address = %[1]q, transport = "gnet", protocol = "wsmux" }]
[delivery]
enable = true
[observability]
metrics_enable = false
[prometheus]
enable = false
[diagnostics]
enable = false
[plugin]
enable = false
[log]
level = "error"
dir = "logs"
`

// The kinds of packet.
const (
	wuKongConnect = iota + 1
	wuKongConnectAck
	wuKongSend
	wuKongSendAck
	wuKongReceive
	wuKongReceiveAck
)

// The values of fields.
const (
	wuKongVersion, wuKongWebDevice = 6, 1
	wuKongGroup                    = 2
	wuKongUnencrypted              = 1 << 4
	wuKongSuccess                  = 1
)

type wuKongChannel struct {
	ID          string   `json:"channel_id"`
	Type        int      `json:"channel_type"`
	Subscribers []string `json:"subscribers"`
}

func (d *WuKongIM) configure(at *site) (args []string, err error) {
	if at.certificate != nil {
		return nil, ErrNoTLS
	}
	d.api = at.addresses[2]
	path, err := at.writeFile("wukongim.toml", fmt.Appendf(nil, wuKongConfig, at.addresses[0], at.addresses[1], d.api))
	return []string{"-config", path}, err
}

func (d *WuKongIM) provision(ctx context.Context, groups [][]string) error {
	if err := awaitListening(ctx, d.api); err != nil {
		return err
	}
	client := &http.Client{Timeout: startTimeout, Transport: &http.Transport{MaxIdleConnsPerHost: requestsAtOnce}}
	defer client.CloseIdleConnections()
	return command.Each(ctx, len(groups), requestsAtOnce, func(_ context.Context, group int) error {
		body, err := json.Marshal(wuKongChannel{groupName(group), wuKongGroup, groups[group]})
		if err != nil {
			return err
		}
		response, err := client.Post("http://"+d.api+"/channel", "application/json", bytes.NewReader(body))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if body, err = io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %.200q", response.Status, body)
		}
		return err
	})
}

// Dialect implements [load.Protocol].
func (*WuKongIM) Dialect() load.Dialect { return load.Dialect{Path: "/", Op: ws.OpBinary} }

// Hello implements [load.Protocol].
func (*WuKongIM) Hello(c *load.Conn) {
	device, user := userName(c.User), userName(c.User)
	anyPublicKey := base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{9}, 32))
	body := appendStrings([]byte{wuKongVersion, wuKongWebDevice}, device, user, "token")
	writePacket(c, wuKongConnect, appendStrings(binary.BigEndian.AppendUint64(body, uint64(time.Now().UnixMilli())), anyPublicKey))
}

// Send implements [load.Protocol].
func (*WuKongIM) Send(c *load.Conn, text []byte) {
	const noExpiry, noSignature = 0, ""
	body := binary.BigEndian.AppendUint32([]byte{wuKongUnencrypted}, uint32(c.Sent))
	body = append(appendStrings(body, string(text[:load.LabelBytes]), groupName(c.Group)), wuKongGroup)
	writePacket(c, wuKongSend, append(appendStrings(binary.BigEndian.AppendUint32(body, noExpiry), noSignature), text...))
}

// Decode acknowledges each delivery, as the protocol requires.
func (*WuKongIM) Decode(c *load.Conn, stream []byte) []byte {
	for len(stream) > 1 {
		size, width := binary.Uvarint(stream[1:])
		if width <= 0 || uint64(len(stream)-1-width) < size {
			break
		}
		kind, body := stream[0]>>4, stream[1+width:][:size]
		switch stream = stream[1+width+len(body):]; {
		case kind == wuKongReceive:
			// Past the flags, the signature, the sender, the group, its type and the expiry.
			label := skipString(skipString(skipString(body[1:])))[1+4:]
			idAndSeq := skipString(label)[:16]
			c.Delivered(label[2:], binary.BigEndian.Uint64(idAndSeq[8:]))
			writePacket(c, wuKongReceiveAck, idAndSeq)
		case kind == wuKongSendAck && body[20] == wuKongSuccess: // past its id, the client's count and the seq
			c.Acked(binary.BigEndian.Uint64(body[12:]))
		case kind == wuKongConnectAck && body[9] == wuKongSuccess: // past the version and the clocks' difference
			c.Ready()
		default:
			c.Failf("unexpected packet of kind %d: %.100q", kind, body)
		}
	}
	return stream
}

func writePacket(c *load.Conn, kind byte, body []byte) {
	c.Writef("%s%s", binary.AppendUvarint([]byte{kind << 4}, uint64(len(body))), body)
}

func appendStrings(out []byte, values ...string) []byte {
	for _, value := range values {
		out = append(binary.BigEndian.AppendUint16(out, uint16(len(value))), value...)
	}
	return out
}

func skipString(p []byte) []byte { return p[2+binary.BigEndian.Uint16(p):] }
