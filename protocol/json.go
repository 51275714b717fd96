package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// RawJSON is an application's own JSON, which Dunlin stores and returns without
// looking inside.
type RawJSON = jsontext.Value

// Marshal returns v as compact JSON. It fails on text that is not UTF-8.
func Marshal(v any) ([]byte, error) { return json.Marshal(v) }

// frameEncoder reuses one encoder's state across frames.
type frameEncoder struct {
	encoder jsontext.Encoder
	out     bytes.Buffer
}

var frameEncoders = sync.Pool{New: func() any { return new(frameEncoder) }}

// AppendFrame appends frame to b as one line of compact JSON, newline included.
func AppendFrame(b []byte, frame any) ([]byte, error) {
	e := frameEncoders.Get().(*frameEncoder)
	defer frameEncoders.Put(e)
	e.out.Reset()
	e.encoder.Reset(&e.out)
	if err := json.MarshalEncode(&e.encoder, frame); err != nil {
		return b, fmt.Errorf("encode frame: %w", err)
	}
	return append(b, e.out.Bytes()...), nil
}

// Unmarshal decodes what a server sent. It ignores unknown fields, which a newer
// server may add.
func Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }

var rejectUnknown = json.RejectUnknownMembers(true)

// UnmarshalRequest decodes what a client sent. It refuses unknown fields, since
// ignoring one would do something other than what was asked. Its error is an
// *Error that names the cause.
func UnmarshalRequest(data []byte, v any) error {
	if tooDeep(data) {
		return Errorf(CodeMalformed, "the JSON is nested more than %d levels deep", MaxJSONDepth)
	}
	if err := json.Unmarshal(data, v, rejectUnknown); err != nil {
		return describeJSONError(err)
	}
	return nil
}

func tooDeep(data []byte) bool {
	if bytes.Count(data, []byte{'{'})+bytes.Count(data, []byte{'['}) <= MaxJSONDepth {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data))
	for decoder.StackDepth() <= MaxJSONDepth {
		if _, err := decoder.ReadToken(); err != nil {
			return false // the end, or a syntax error that decoding will report
		}
	}
	return true
}

// describeJSONError says what is wrong in the client's terms, not in Go's.
func describeJSONError(err error) *Error {
	if own, ok := errors.AsType[*Error](err); ok {
		return own
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return Errorf(CodeMalformed, "the JSON ends early, after %d bytes", syntax.ByteOffset)
		}
		return Errorf(CodeMalformed, "invalid JSON at byte %d: %.120v", syntax.ByteOffset, syntax.Err)
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return Errorf(CodeMalformed, "invalid JSON")
	case errors.Is(err, json.ErrUnknownName):
		return Errorf(CodeMalformed, "unknown field %.80q", semantic.JSONPointer.LastToken())
	case semantic.JSONPointer == "":
		return Errorf(CodeMalformed, "expected a JSON object")
	default:
		return Errorf(CodeMalformed, "field %.80q must be %s", semantic.JSONPointer[1:], describeType(semantic.GoType))
	}
}

func describeType(t reflect.Type) string {
	if t == nil {
		return "of another type"
	}
	switch kind := t.Kind(); {
	case kind == reflect.String || t == reflect.TypeFor[TS]() || t == reflect.TypeFor[Duration]():
		return "a string"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.Slice:
		return "an array"
	case kind == reflect.Map || kind == reflect.Struct:
		return "an object"
	case kind == reflect.Uint64:
		return "a whole number, zero or more"
	default:
		return "a whole number"
	}
}
