package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/protocol"
)

var tooDeep = strings.Repeat(`{"a":`, 50_000) + "1" + strings.Repeat("}", 50_000)

func testBadFrameGetsAnErrorAndTheConnectionGoesOn(t *testing.T, s *server) {
	s.create(protocol.KindPrivate, "c", "alice")
	d := s.member("alice").dial()
	for _, tt := range []struct {
		frame string
		code  protocol.Code
		cause string
	}{
		{`not json`, protocol.CodeMalformed, "invalid JSON"},
		{`[1]`, protocol.CodeMalformed, "object"},
		{`{"type":5}`, protocol.CodeMalformed, "type"},
		{`{"id":1}`, protocol.CodeUnknownFrame, "no type"},
		{`{"type":"dance","id":1,"style":"waltz"}`, protocol.CodeUnknownFrame, "dance"},
		{`{"type":"send","id":1,"channel_id":"c","text":"cut`, protocol.CodeMalformed, "ends early"},
		{"{\"type\":\"send\",\"id\":1,\"channel_id\":\"c\",\"text\":\"\xc3\x28\"}", protocol.CodeMalformed, "UTF-8"},
		{`{"type":"send","id":1,"channel_id":"c","text":"x","metadata":` + tooDeep + `}`, protocol.CodeMalformed, "nested"},
		{`{"type":"send","id":1,"channel_id":"c","text":"x","colour":"red"}`, protocol.CodeMalformed, "colour"},
		{`{"type":"send","id":1,"channel_id":"c","text":""}`, protocol.CodeInvalidArgument, "text"},
		{`{"type":"send","id":1,"channel_id":"c\u0000d","text":"x"}`, protocol.CodeInvalidArgument, "channel_id"},
		{`{"type":"send","id":1,"channel_id":"c","text":"` + strings.Repeat("x", protocol.MaxTextChars+1) + `"}`, protocol.CodeTooLarge, "40000"},
		{`{"type":"send","id":1,"channel_id":"nowhere","text":"x"}`, protocol.CodeNotAMember, "nowhere"},
		{`{"type":"sync","id":1,"cursors":{"c":-1}}`, protocol.CodeMalformed, "cursors/c"},
		{`{"type":"receipt","id":1,"channel_id":"c","seq":99,"status":"read"}`, protocol.CodeInvalidArgument, "past"},
		{`{"type":"receipt","id":1,"channel_id":"c","seq":1,"status":"seen"}`, protocol.CodeInvalidArgument, "seen"},
	} {
		d.writef("%s", tt.frame)
		got := d.expectError(tt.code)
		if !strings.Contains(got.Detail, tt.cause) || (got.ID != nil) != strings.Contains(tt.frame, `"id":1`) {
			t.Errorf("%.60s gave %v with id %v, want %q named", tt.frame, &got.Error, got.ID, tt.cause)
		}
	}
	d.writef(`{"id":2, "background":true, "text":"fine", "channel_id":"c", "metadata":null, "type":"send"}`)
	d.ack()
	s.member("alice").wantHistory("c", "fine")
}

func testBadRequestNamesTheCause(t *testing.T, s *server) {
	s.create(protocol.KindPrivate, "c", "alice")
	const bad = http.StatusBadRequest
	for _, tt := range []struct {
		request, body string
		status        int
		cause         string
	}{
		{"POST /v1/messages", "", bad, "empty"},
		{"POST /v1/messages", "null", bad, "text"},
		{"POST /v1/messages", `{"channel_id":"c","text":["x"]}`, bad, "text"},
		{"POST /v1/messages", "{\"channel_id\":\"c\",\"text\":\"\xff\"}", bad, "UTF-8"},
		{"POST /v1/messages", `{"channel_id":"c","text":"x","metadata":` + tooDeep + `}`, bad, "nested"},
		{"POST /v1/messages", `{"channel_id":"c","text":"x","blocks":[1]}`, bad, "blocks"},
		{"POST /v1/channels", `{"kind":"secret"}`, bad, "secret"},
		{"POST /v1/channels", `{"kind":"dm","members":["bob","carol"]}`, bad, "two users"},
		{"POST /v1/channels", `{"kind":"group","members":["a\u0000b"]}`, bad, "members"},
		{"POST /v1/channels/c/members", `{"user_ids":[` + strings.Repeat(`"u",`, protocol.MaxUsersPerRequest) + `"u"]}`, http.StatusRequestEntityTooLarge, "10000"},
		{"GET /v1/channels/c/messages?limit=1001", "", bad, "limit"},
		{"GET /v1/channels/c/messages?limit=%zz", "", bad, "query"},
		{"GET /v1/channels/c/messages?oldest=yesterday", "", bad, "oldest"},
		{"GET /v1/channels/c/messages?cursor=%21", "", bad, "cursor"},
		{"GET /v1/channels/c/events?after=-1", "", bad, "after"},
		{"GET /v1/channels/c%00%ff", "", bad, "id"},
		{"DELETE /v1/channels/c/members/%ff", "", bad, "user_id"},
		{"PUT /v1/messages", "", http.StatusMethodNotAllowed, "POST"},
		{"GET /v1/nothing", "", http.StatusNotFound, "/v1/nothing"},
	} {
		if got := s.member("alice").want(tt.status, tt.request, tt.body); !strings.Contains(got.problem.Detail, tt.cause) {
			t.Errorf("%s gave %s, want %q named", tt.request, got.body, tt.cause)
		}
	}
	s.member("alice").wantHistory("c")
}
