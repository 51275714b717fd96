package wire

import (
	"bytes"
	"testing"

	"github.com/gobwas/ws"
)

func FuzzParseGivesOnlyAWholeFrame(f *testing.F) {
	for _, size := range []int{0, 125, 126, 1<<16 - 1, 1 << 16} {
		f.Add(bytes.Repeat([]byte{0xff}, size))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		if _, _, _, size := Parse(bytes.Clone(payload)); size > len(payload) {
			t.Errorf("took %d of %d bytes", size, len(payload))
		}
		for _, frame := range [][]byte{AppendFromServer(nil, ws.OpText, payload), AppendFromClient(nil, ws.OpText, payload)} {
			if header, err := ws.ReadHeader(bytes.NewReader(frame)); err != nil || header.Length != int64(len(payload)) {
				t.Errorf("another parser reads %+v, %v", header, err)
			}
			for cut := range min(len(frame), 20) {
				if _, _, _, size := Parse(frame[:cut]); size != 0 {
					t.Errorf("found a frame in the first %d of %d bytes", cut, len(frame))
				}
			}
			if op, final, got, size := Parse(frame); op != ws.OpText || !final || size != len(frame) || !bytes.Equal(got, payload) {
				t.Errorf("got %v, %v, %.20q, %d", op, final, got, size)
			}
		}
	})
}
