package protocol

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestParseTS(t *testing.T) {
	for text, want := range map[string]TS{
		"1798873457.000100": 1798873457000100,
		"1798873457.5":      1798873457500000,
		"1798873457":        1798873457000000,
		"0":                 0,
	} {
		if got, err := ParseTS(text); got != want || err != nil {
			t.Errorf("ParseTS(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", ".", "1.", ".5", "-1", "+1", "1e9", "1.2345678", "1.2.3", "1_0", "9999999999999"} {
		if got, err := ParseTS(text); !HasCode(err, CodeInvalidArgument) {
			t.Errorf("ParseTS(%q) = %d, %v; want an error", text, got, err)
		}
	}
	if got := TS(1798873457000100).String(); got != "1798873457.000100" {
		t.Errorf("String = %q", got)
	}
}

func FuzzParseTS(f *testing.F) {
	f.Add("1798873457.000100")
	f.Add("0.1")
	f.Fuzz(func(t *testing.T, text string) {
		ts, err := ParseTS(text)
		if err != nil {
			return
		}
		if again, err := ParseTS(ts.String()); again != ts || err != nil {
			t.Errorf("%q is %d, which prints as %s", text, ts, ts)
		}
	})
}

func TestUnmarshalRequestNamesTheCause(t *testing.T) {
	nested := func(depth int) string {
		return `{"metadata":` + strings.Repeat(`{"a":`, depth-1) + "1" + strings.Repeat("}", depth)
	}
	for _, tt := range []struct{ input, want string }{
		{`{"text":"hi"`, "ends early"},
		{`{"text":"hi"} x`, "at byte 14"},
		{"{\"text\":\"\xff\"}", "UTF-8"},
		{`{"text":"\ud800"}`, "surrogate"},
		{`{"text":"a","text":"b"}`, "duplicate"},
		{`{"txet":"hi"}`, `unknown field "txet"`},
		{`{"text":5}`, `field "text" must be a string`},
		{`{"id":"one"}`, `field "id" must be a whole number`},
		{`[]`, "expected a JSON object"},
		{nested(MaxJSONDepth + 1), "nested more than 32"},
		{strings.Repeat("[", MaxFrameBytes), "nested more than 32"},
	} {
		err := UnmarshalRequest([]byte(tt.input), new(SendFrame))
		if !HasCode(err, CodeMalformed) || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%.40q gave %v, want malformed with %q", tt.input, err, tt.want)
		}
	}
	for _, input := range []string{nested(MaxJSONDepth), `{"text":"` + strings.Repeat("{[", 100) + `"}`} {
		if err := UnmarshalRequest([]byte(input), new(SendFrame)); err != nil {
			t.Errorf("%.40q gave %v", input, err)
		}
	}
}

// FuzzSendFrame checks the shortcuts against the standard library, and that whatever
// is accepted can be sent on as exactly one line.
func FuzzSendFrame(f *testing.F) {
	f.Add([]byte(`{"type":"send","id":1,"channel_id":"c","text":"a\nb\u2028"}`))
	f.Add([]byte("{\"id\":0, \"type\":\"s\\u0065nd\",\"metadata\":{\n\"a\":[1]},\"blocks\":[{ }]}"))
	f.Add([]byte(`{"type":"se\u006ed"}`))
	f.Fuzz(func(t *testing.T, input []byte) {
		var frame SendFrame
		if err := UnmarshalRequest(input, &frame); err != nil {
			if _, err := AppendFrame(nil, NewErrorFrame(HeaderOf(input).ID, err)); err != nil {
				t.Fatalf("the refusal cannot be encoded: %v", err)
			}
			return
		}
		if got := TypeOf(input); got != frame.Type {
			t.Fatalf("TypeOf = %q, want %q", got, frame.Type)
		}
		line, err := AppendFrame(nil, &frame)
		if err != nil || bytes.IndexByte(line, '\n') != len(line)-1 {
			t.Fatalf("AppendFrame = %q, %v", line, err)
		}
		var again struct{ Text string }
		if err := json.Unmarshal(line, &again); err != nil || again.Text != frame.Text {
			t.Fatalf("text %q came back as %q, %v", frame.Text, again.Text, err)
		}
	})
}

func TestHeaderOfMalformedFrame(t *testing.T) {
	if id := HeaderOf([]byte(`{"type":"send","id":7,"text":"`)).ID; id == nil || *id != 7 {
		t.Errorf("id = %v, want 7", id)
	}
	if id := HeaderOf([]byte(`{"id":"seven"}`)).ID; id != nil {
		t.Errorf("id = %d, want none", *id)
	}
}

func TestMentions(t *testing.T) {
	for text, want := range map[string][]string{
		"hi <@bob> and <@a|b c>": {"bob", "a|b c"},
		"<@<@bob>":               {"bob"},
		"<@> <@bob @bob <bob>":   nil,
		"<@bob><@bob>":           {"bob", "bob"},
	} {
		if got := slices.Collect(Mentions(text)); !slices.Equal(got, want) {
			t.Errorf("Mentions(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestSendLimits(t *testing.T) {
	object := func(bytes int) RawJSON { return RawJSON(`{"a":"` + strings.Repeat("x", bytes-8) + `"}`) }
	for name, tt := range map[string]struct {
		atLimit, past SendRequest
	}{
		"text":     {SendRequest{Text: strings.Repeat("😀", MaxTextChars)}, SendRequest{Text: strings.Repeat("x", MaxTextChars+1)}},
		"blocks":   {SendRequest{Blocks: []RawJSON{object(MaxBlocksBytes)}}, SendRequest{Blocks: []RawJSON{object(MaxBlocksBytes), object(8)}}},
		"metadata": {SendRequest{Text: "x", Metadata: object(MaxMetadataBytes)}, SendRequest{Text: "x", Metadata: object(MaxMetadataBytes + 1)}},
		"idempotency_key": {
			SendRequest{Text: "x", IdempotencyKey: strings.Repeat("k", MaxKeyBytes)},
			SendRequest{Text: "x", IdempotencyKey: strings.Repeat("k", MaxKeyBytes+1)},
		},
	} {
		tt.atLimit.ChannelID, tt.past.ChannelID = "c", "c"
		if err := tt.atLimit.Validate(); err != nil {
			t.Errorf("%s at its limit: %v", name, err)
		}
		if err := tt.past.Validate(); !HasCode(err, CodeTooLarge) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s past its limit: %v", name, err)
		}
	}
}
