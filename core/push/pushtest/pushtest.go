// Package pushtest has a mock of each push service on loopback, written from the service's
// documentation. A request that the real one would refuse fails the test.
package pushtest

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/dunlin-im/dunlin/protocol"
)

// maxPayloadBytes is the limit of all three services.
const maxPayloadBytes = 4096

// Answer is a response that a test chooses. The zero value takes the push.
type Answer struct {
	Status     int
	RetryAfter string
	Body       string
}

// Device is one address at a mock.
type Device struct {
	Address protocol.PushAddress

	mu       sync.Mutex
	answer   func(protocol.Push) Answer
	received []protocol.Push
}

// AnswerWith has answer decide each later attempt. It may block.
func (d *Device) AnswerWith(answer func(protocol.Push) Answer) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.answer = answer
}

// Received returns the pushes that were taken, in order.
func (d *Device) Received() []protocol.Push {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.received)
}

// offer answers a well-formed push.
func (d *Device) offer(w http.ResponseWriter, push protocol.Push, taken Answer) {
	d.mu.Lock()
	decide := d.answer
	d.mu.Unlock()
	var answer Answer
	if decide != nil {
		answer = decide(push)
	}
	if answer == (Answer{}) {
		answer = taken
		d.mu.Lock()
		d.received = append(d.received, push)
		d.mu.Unlock()
	}
	answer.write(w)
}

func (a Answer) write(w http.ResponseWriter) {
	if a.RetryAfter != "" {
		w.Header().Set("Retry-After", a.RetryAfter)
	}
	w.WriteHeader(a.Status)
	_, _ = io.WriteString(w, a.Body) // the sender may have stopped
}

// service is what the mocks share.
type service struct {
	t       testing.TB
	url     string
	routes  http.ServeMux
	devices sync.Map // by token
}

func (s *service) start(t testing.TB) {
	server := httptest.NewUnstartedServer(&s.routes)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	s.t, s.url = t, server.URL
}

// handle fails the test for a request in which serve finds a fault.
func (s *service) handle(pattern string, serve func(w http.ResponseWriter, r *http.Request, body []byte) error) {
	s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the sender stopped
		}
		if err := serve(w, r, body); err != nil {
			s.t.Errorf("%s: %v", pattern, err)
			w.WriteHeader(http.StatusBadRequest)
		}
	})
}

func (s *service) add(address protocol.PushAddress) *Device {
	device := &Device{Address: address}
	s.devices.Store(address.Token, device)
	return device
}

// offer gives a push to the device with a token, if there is one.
func (s *service) offer(w http.ResponseWriter, token string, push protocol.Push, taken, unknown Answer) {
	if device, ok := s.devices.Load(token); ok {
		device.(*Device).offer(w, push, taken)
	} else {
		unknown.write(w)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func random(bytes int) []byte {
	b := make([]byte, bytes)
	must(rand.Read(b))
	return b
}

func privatePEM(key any) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})
}
