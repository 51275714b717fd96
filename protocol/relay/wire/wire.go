// Package wire is the protobuf messages that nodes exchange.
package wire

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"

	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

//go:generate protoc --go_out=. --go_opt=paths=source_relative --go-vtproto_out=. --go-vtproto_opt=paths=source_relative,features=marshal+unmarshal+size wire.proto

// These are the versions of the relay protocol that this release speaks. The highest rises only with
// a change that an older node would misread, and the lowest no sooner than a release later.
const (
	LowestVersion  = 1
	HighestVersion = 1
)

// TableEventName names the gossip events whose payload is a [TableEvent].
const TableEventName = "t"

// CallerHeader carries a [Caller] from an edge to a core.
const CallerHeader = "Dunlin-Caller"

// Message is any message of this package.
type Message interface {
	SizeVT() int
	MarshalToSizedBufferVT(buffer []byte) (int, error)
}

// Append appends m, whose SizeVT is size, to b.
func Append(b []byte, m Message, size int) []byte {
	b = append(b, make([]byte, size)...)
	_, _ = m.MarshalToSizedBufferVT(b[len(b)-size:]) // no message here can fail to encode
	return b
}

// Marshal encodes m.
func Marshal(m Message) []byte { return Append(nil, m, m.SizeVT()) }

// NewIdentity converts an identity for the wire.
func NewIdentity(id protocol.Bearer) *Identity {
	return &Identity{Workspace: id.Workspace, User: id.User, Role: string(id.Role), IssuedAt: id.IssuedAt}
}

// Public converts back. A nil Identity gives the zero one.
func (x *Identity) Public() protocol.Bearer {
	id := protocol.Identity{Workspace: x.GetWorkspace(), User: x.GetUser(), Role: protocol.Role(x.GetRole())}
	return protocol.Bearer{Identity: id, IssuedAt: x.GetIssuedAt()}
}

// NewApplicant converts an applicant for the wire.
func NewApplicant(a relay.Applicant) *Applicant {
	x := &Applicant{Identity: NewIdentity(a.Bearer)}
	if a.Hello != nil {
		x.Hello, x.Device, x.Background = true, a.Hello.Device, a.Hello.Background
	}
	return x
}

// Public converts back.
func (x *Applicant) Public() relay.Applicant {
	a := relay.Applicant{Bearer: x.Identity.Public()}
	if x.Hello {
		a.Hello = &relay.Hello{Device: x.Device, Background: x.Background}
	}
	return a
}

// NewFailure converts an error for the wire, and nil to nil.
func NewFailure(err error) *Failure {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[*protocol.Error](err); ok {
		return &Failure{Code: string(known.Code), Detail: known.Detail, Status: int32(known.Status), RetryAfterMs: known.RetryAfterMS}
	}
	return &Failure{Detail: err.Error()}
}

// Err converts back. Of an error that was not a *protocol.Error, only the text is left.
func (x *Failure) Err() error {
	switch {
	case x == nil:
		return nil
	case x.Code == "":
		return errors.New(x.Detail)
	}
	return &protocol.Error{Code: protocol.Code(x.Code), Detail: x.Detail, Status: int(x.Status), RetryAfterMS: x.RetryAfterMs}
}

// SetCaller puts a caller in a request's header, in place of any that was there.
func SetCaller(header http.Header, id protocol.Bearer, address string) {
	header.Set(CallerHeader, base64.RawStdEncoding.EncodeToString(Marshal(&Caller{Identity: NewIdentity(id), Address: address})))
}

// TakeCaller removes the caller from a request's header and returns it.
func TakeCaller(header http.Header) (*Caller, error) {
	value := header.Get(CallerHeader)
	header.Del(CallerHeader)
	if value == "" {
		return nil, errors.New("the request names no caller")
	}
	caller := new(Caller)
	raw, err := base64.RawStdEncoding.DecodeString(value)
	if err == nil {
		err = caller.UnmarshalVT(raw)
	}
	if err != nil {
		return nil, fmt.Errorf("decode the caller: %w", err)
	}
	return caller, nil
}
