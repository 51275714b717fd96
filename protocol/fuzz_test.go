package protocol

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func depthOf(data []byte) (deepest int) {
	for decoder := jsontext.NewDecoder(bytes.NewReader(data)); ; deepest = max(deepest, decoder.StackDepth()) {
		if _, err := decoder.ReadToken(); err != nil {
			return deepest
		}
	}
}

// An edge routes a frame by TypeOf, and answers it by HeaderOf. Neither may see another frame
// than the core's decoder does.
func FuzzClientFrames(f *testing.F) {
	for _, seed := range []string{
		`{"type":"hello","token":"t","device":"d","background":true}`,
		`{"id":1,"type":"refresh","token":"t"}`,
		`{"type":"send","channel_id":"c","files":["a",{"id":"b"}],"thread_ts":"1.000001"}`,
		`{"type":"sync","id":-2,"cursors":{"a":1},"max_per_channel":5,"since":"1798873457.000100"}`,
		`{"type":"receipt","channel_id":"c","seq":7,"status":"read"}`,
		`{"type":"edit","channel_id":"c","ts":"1.5","text":"","blocks":[{"a":[[]]}]}`,
		`{"type":"react","channel_id":"c","ts":"1","emoji":"x","remove":true}`,
		`{"type":"presence","user_ids":["a"]}`,
		`{"type":"call","method":"PUT","path":"/v1/x","body":{"type":"send","id":9}}`,
		`{"type":"typing","type":"hello"}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, frame := range []any{
			new(HelloFrame), new(RefreshFrame), new(SendFrame), new(SyncFrame), new(ReceiptFrame), new(EditFrame),
			new(DeleteFrame), new(ReactFrame), new(PinFrame), new(TypingFrame), new(PresenceFrame), new(CallFrame),
		} {
			err := UnmarshalRequest(input, frame)
			if err == nil {
				header := reflect.ValueOf(frame).Elem().FieldByName("Header").Interface().(Header)
				if peeked := HeaderOf(input); TypeOf(input) != header.Type || !reflect.DeepEqual(peeked.ID, header.ID) || depthOf(input) > MaxJSONDepth {
					t.Fatalf("a %T %d deep has %+v, but was taken for %q, %+v", frame, depthOf(input), header, TypeOf(input), peeked)
				}
				if checked, ok := frame.(interface{ Validate() error }); ok {
					err = checked.Validate()
				}
			}
			if err == nil {
				continue
			}
			line, encodeErr := AppendFrame(nil, NewErrorFrame(HeaderOf(input).ID, err))
			if encodeErr != nil || AsError(err).Retryable() || len(line) > 2048 {
				t.Fatalf("a %T was refused with %v, in %d bytes, %v", frame, err, len(line), encodeErr)
			}
		}
	})
}

func FuzzAuditHead(f *testing.F) {
	f.Add(" 12 : " + Digest(nil))
	f.Fuzz(func(t *testing.T, text string) {
		head, err := ParseAuditHead(text)
		if err != nil {
			return
		}
		if again, err := ParseAuditHead(head.String()); again != head || err != nil {
			t.Errorf("%q is %v, which reads back as %v, %v", text, head, again, err)
		}
	})
}
