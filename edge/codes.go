package edge

import (
	"bytes"
	"io"
	"net/http"
	"time"

	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
)

// serveSignIn trades a code for a token. Only an edge has the secret, and only a core can
// remember that a code was used, so the token is given once a core has spent the code's id.
func (s *Server) serveSignIn(w http.ResponseWriter, r *http.Request) error {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return protocol.Errorf(protocol.CodeWrongMethod, "%s takes only POST", protocol.SignInPath)
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, protocol.MaxHelloBytes))
	if err != nil {
		return protocol.Errorf(protocol.CodeTooLarge, "the body is over %d bytes, or did not arrive whole", protocol.MaxHelloBytes)
	}
	var request protocol.SignInRequest
	if err := protocol.UnmarshalRequest(body, &request); err != nil {
		return err
	}
	code, err := token.OpenCode(s.cfg.SignInSecrets, request.Code, time.Now())
	if err != nil {
		return err
	}
	if body, err = protocol.Marshal(protocol.SignInRequest{Code: code.ID}); err != nil {
		return err
	}
	spend := r.Clone(r.Context())
	spend.Body, spend.ContentLength, spend.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	answer := &keptAnswer{header: http.Header{}}
	s.hub.Link().ServeREST(answer, spend, code.Bearer)
	if answer.status != http.StatusOK {
		refusal := protocol.Errorf(protocol.CodeUnavailable, "the core did not answer")
		if given := new(protocol.Error); protocol.Unmarshal(answer.Bytes(), given) == nil {
			refusal = given
		}
		return refusal
	}
	w.Header().Set("Cache-Control", "no-store")
	protocol.WriteJSON(w, http.StatusOK, protocol.SignedIn{Token: code.Token})
	return nil
}

// keptAnswer is an [http.ResponseWriter] for an answer that the edge reads itself.
type keptAnswer struct {
	bytes.Buffer
	header http.Header
	status int
}

func (a *keptAnswer) Header() http.Header    { return a.header }
func (a *keptAnswer) WriteHeader(status int) { a.status = status }
