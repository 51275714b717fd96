package pki

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestStepsGoInOrderAndCanBeRepeated(t *testing.T) {
	dir := t.TempDir()
	core, edge := mustMake(t, dir, "core-1", protocol.NodeCore), mustMake(t, dir, "edge-1", protocol.NodeEdge)
	first := edge
	if _, err := Rotate(filepath.Join(dir, "core-1"), StepAdd); err == nil || !strings.Contains(err.Error(), "cluster init") {
		t.Errorf("in a node's folder: %v", err)
	}
	for i, tt := range []struct {
		step    Step
		refusal string
	}{
		{StepUse, "no rotation"}, {StepRetire, "no rotation"},
		{StepAdd, ""}, {StepAdd, ""}, {StepRetire, `next step is "use"`},
		{StepUse, ""}, {StepUse, ""}, {StepAdd, `next step is "retire"`},
		{StepRetire, ""}, {StepRetire, "no rotation"}, {StepAdd, ""},
	} {
		if _, err := Rotate(dir, tt.step); (err == nil) != (tt.refusal == "") || err != nil && !strings.Contains(err.Error(), tt.refusal) {
			t.Fatalf("call %d, %s: %v, want %q", i, tt.step, err, tt.refusal)
		}
		// A node that has taken the step, or that was made since, works with one that has not.
		newCore, newEdge := mustMake(t, dir, "core-1", protocol.NodeCore), mustMake(t, dir, "edge-"+strconv.Itoa(i), protocol.NodeEdge)
		for _, pair := range [][2]*Credentials{{core, newEdge}, {newCore, edge}} {
			if _, err := handshake(pair[0].ServerTLS(), pair[1].ClientTLS("core-1")); err != nil {
				t.Errorf("after call %d, %s: %v", i, tt.step, err)
			}
		}
		core, edge = newCore, newEdge
	}
	trusting := first.ClientTLS("core-1")
	trusting.RootCAs = core.current.Load().pool
	if _, err := handshake(core.ServerTLS(), trusting); err == nil {
		t.Error("the first certificate still works")
	}
}

func TestAStepThatWasCutShortIsFinished(t *testing.T) {
	dir := t.TempDir()
	old := mustMake(t, dir, "core-1", protocol.NodeCore).current.Load()
	for _, step := range []Step{StepAdd, StepUse} {
		_, err := Rotate(dir, step)
		check(t, err)
	}
	check(t, files{nodeKeyFile: old.files[nodeKeyFile]}.write(filepath.Join(dir, "core-1")))
	check(t, os.WriteFile(filepath.Join(dir, caKeyFile), nil, 0o600))
	_, err := Rotate(dir, StepRetire)
	check(t, err)
	if now := mustMake(t, dir, "core-1", protocol.NodeCore).current.Load(); len(now.authorities) != 1 || now.issuer.Equal(old.issuer) {
		t.Errorf("it trusts %d authorities, and has the issuer %s", len(now.authorities), fingerprint(now.issuer))
	}
}

func TestFollowTakesUpOnlyWhatIsSteadyWholeAndItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		c, other := mustMake(t, dir, "core-1", protocol.NodeCore), mustMake(t, dir, "core-2", protocol.NodeCore)
		original, stranger := c.current.Load(), mustMake(t, t.TempDir(), "core-1", protocol.NodeCore).current.Load()
		trust := c.Trust(&tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{{original.issuer}}})
		go c.Follow(t.Context(), time.Second, slog.New(slog.DiscardHandler), func() {})
		time.Sleep(time.Second / 2)
		for _, tt := range []struct {
			name    string
			content files
			lasts   time.Duration
			want    *material
		}{
			{"seen once", stranger.files, time.Second, original},
			{"another node's", other.current.Load().files, 3 * time.Second, original},
			{"half copied", files{nodeCertFile: stranger.files[nodeCertFile]}, 3 * time.Second, original},
			{"whole", stranger.files, 2 * time.Second, stranger},
		} {
			check(t, tt.content.write(c.dir))
			if time.Sleep(tt.lasts); !c.current.Load().files.equal(tt.want.files) || errors.Is(context.Cause(trust), ErrWithdrawn) != (tt.want == stranger) {
				t.Errorf("%s: it has the issuer %s, and its trust is %v", tt.name, fingerprint(c.current.Load().issuer), context.Cause(trust))
			}
		}
	})
}
