package webhook

import (
	"cmp"
	"context"

	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

func noSendHook() error {
	return protocol.Errorf(protocol.CodeNotFound, "this workspace has no before-send hook")
}

// SendHook returns a workspace's before-send hook.
func (s *Service) SendHook(w *workspace.Workspace) (*protocol.SendHook, error) {
	hook := w.Record().SendHook
	if hook == nil {
		return nil, noSendHook()
	}
	return &protocol.SendHook{SendHookSettings: hook.SendHookSettings}, nil
}

// SetSendHook sets the before-send hook. One that is there already keeps its secret.
func (s *Service) SetSendHook(ctx context.Context, w *workspace.Workspace, settings protocol.SendHookSettings) (*protocol.SendHook, error) {
	if err := s.checkURL(settings.URL); err != nil {
		return nil, err
	}
	settings.TimeoutMS = cmp.Or(settings.TimeoutMS, protocol.DefaultSendHookTimeout.Milliseconds())
	if most := protocol.MaxSendHookTimeout.Milliseconds(); settings.TimeoutMS < 0 || settings.TimeoutMS > most {
		return nil, protocol.Errorf(protocol.CodeInvalidArgument, "timeout_ms must be from 1 to %d", most)
	}
	fresh, shown := workspace.Secrets{Current: newSecret()}, &protocol.SendHook{SendHookSettings: settings}
	return shown, w.Change(ctx, func(r *workspace.Record) error {
		secrets := cmp.Or(r.SendHook, &workspace.SendHook{Secrets: fresh}).Secrets
		if shown.Secret = ""; secrets == fresh {
			shown.Secret = fresh.Current
		}
		r.SendHook = &workspace.SendHook{SendHookSettings: settings, Secrets: secrets}
		return nil
	})
}

// RotateSendHook gives the before-send hook a new secret.
func (s *Service) RotateSendHook(ctx context.Context, w *workspace.Workspace) (*protocol.SendHook, error) {
	shown := &protocol.SendHook{Secret: newSecret()}
	return shown, w.Change(ctx, func(r *workspace.Record) error {
		if r.SendHook == nil {
			return noSendHook()
		}
		shown.SendHookSettings = r.SendHook.SendHookSettings
		r.SendHook = &workspace.SendHook{SendHookSettings: shown.SendHookSettings, Secrets: rotated(r.SendHook.Secrets, shown.Secret, s.Chat.Now())}
		return nil
	})
}

// RemoveSendHook removes the before-send hook, and returns it as it was.
func (s *Service) RemoveSendHook(ctx context.Context, w *workspace.Workspace) (removed *protocol.SendHook, err error) {
	err = w.Change(ctx, func(r *workspace.Record) error {
		if r.SendHook != nil {
			removed, r.SendHook = &protocol.SendHook{SendHookSettings: r.SendHook.SendHookSettings}, nil
		}
		if removed == nil {
			return noSendHook()
		}
		return nil
	})
	return removed, err
}
